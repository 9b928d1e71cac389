"""The titles under which people write each kind of column, as `title_key` spells them.

Within a kind, the earlier title wins.
"""

import re

PATH = (
    *("path", "paths", "filepath", "filepaths", "imagepath", "imagepaths", "imgpath"),
    *("file", "files", "filename", "filenames", "fname"),
    *("image", "images", "imagename", "imagefile", "img", "imgname"),
)
ID = ("id", "ids", "imageid", "imgid", "fileid", "sampleid", "rowid", "index", "idx")
SPLIT = ("split", "splits", "set", "subset", "partition", "dataset")
LABEL = ("label", "labels", "class", "classes", "classname", "labelname", "category", "species")
LABEL_NUMBER = ("labelid", "labelidx", "labelindex", "classid", "classidx", "classindex")
VECTORS = ("vectors", "embeddings", "features", "vector", "embedding", "feature", "x")

# Tables of images and of boxes.
IMAGE_ID = ("imageid", "imgid", "fileid", "id", "idcode", "imagefilename", "name")
IMAGE_LABEL = (
    *LABEL,
    "categoryname",
    "finelabel",
    "target",
    "targets",
    *LABEL_NUMBER,
    "categoryid",
)
IS_VALIDATION = ("isvalid", "isval")
BOX = ("xyxy", "xywh", "bboxxyxy", "bboxxywh", "bbox", "box", "boundingbox")
LEFT = ("xmin", "x1", "left", "minx", "bboxx1", "bboxxmin", "bboxx", "roix1", "xtl", "x")
TOP = ("ymin", "y1", "top", "miny", "bboxy1", "bboxymin", "bboxy", "roiy1", "ytl", "y")
RIGHT = ("xmax", "x2", "right", "maxx", "bboxx2", "bboxxmax", "roix2", "xbr")
BOTTOM = ("ymax", "y2", "bottom", "maxy", "bboxy2", "bboxymax", "roiy2", "ybr")
CENTRE_X = ("xcenter", "xcentre", "centerx", "centrex", "cx", "xc")
CENTRE_Y = ("ycenter", "ycentre", "centery", "centrey", "cy", "yc")
WIDTH = ("bboxwidth", "bboxw", "boxwidth", "w", "width")
HEIGHT = ("bboxheight", "bboxh", "boxheight", "h", "height")
IMAGE_WIDTH = ("imagewidth", "imgwidth", "imgw")
IMAGE_HEIGHT = ("imageheight", "imgheight", "imgh")

# Tables of predictions.
TRUTH = (
    *("true", "ytrue", "truelabel", "truelabels", "trueclass", "truth", "groundtruth", "gt"),
    *("gtlabel", "actual", "actuallabel", "actualclass", "ytest", "target", "targets"),
    *("label", "labels", "labelids", "class", "y"),
)
TRUTH_NUMBER = ("trueid", "trueidx", "trueindex", "targetid", "targetidx", *LABEL_NUMBER)
PREDICTION = re.compile(r"(?:y?pred(?:s|icted|ictions?)?(?:labels?|class)?|yhat|top)(?P<rank>\d*)")
SCORES = (
    *("probabilities", "probs", "proba", "probas", "yproba", "yprob", "logits"),
    *("scores", "yscore", "outputs"),
)
NOT_SCORES = ("box", "bbox", "boxes", "size", "shape", "images", "inputs")
CLASS_LIST = ("classes", "classnames", "names")
COUNT = ("count", "counts", "freq", "frequency", "n", "size")
CONFIDENCE = ("confidence", "conf", "score", "probability", "prob", "loss")
BOOKKEEPING = ("", "unnamed0", "name", "row", "sample", "fold", "epoch", "correct", "iscorrect")
MARGIN = ("all", "total", "totals", "sum", "grandtotal")

# Hierarchies and lists of names.
CHILD = (
    *("child", "childid", "hyponym", "node", "class", "classes", "classname", "label"),
    *("finelabel", "fine", "object", "name", "species", "id", "wnid", "synset"),
)
PARENT = ("parent", "parentid", "parentname", "hypernym")
CATEGORY = (  # from the coarsest to the finest
    *("supercategory", "superclass", "coarselabel", "coarse"),
    *("category", "categories", "subcategory"),
)
CATEGORY_PATH = ("categorypath", "path", "group", "hierarchy")
RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")
LEVEL = re.compile(r"(?:level|lvl|l|category)(?P<level>\d+)")
NAME = ("name", "names", "classname", "displayname", "words", "word", "description", *LABEL)
NAME_ID = (*LABEL_NUMBER, *ID, "wnid", "synset", "categoryid", "labelname", "label", "class")

_KNOWN: frozenset[str] = frozenset().union(
    PATH, ID, SPLIT, LABEL, TRUTH, NAME, NAME_ID, CHILD, PARENT, CATEGORY, CATEGORY_PATH
)


def title_key(title: str) -> str:
    """A column title in lower case, without spaces and separators."""
    return re.sub(r"[\W_]", "", title.casefold())


def is_known(title: str) -> bool:
    """Whether this is a title that some reader looks for."""
    key = title_key(title)
    return key in _KNOWN or bool(PREDICTION.fullmatch(key))

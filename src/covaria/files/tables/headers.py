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

# Tables of predictions.
TRUTH = (
    *("true", "ytrue", "truelabel", "truelabels", "trueclass", "truth", "groundtruth", "gt"),
    *("gtlabel", "actual", "actuallabel", "actualclass", "ytest", "target", "targets"),
    *("label", "labels", "labelids", "class", "y"),
)
PREDICTION = re.compile(r"(?:y?pred(?:s|icted|ictions?)?(?:labels?|class)?|yhat|top)(?P<rank>\d*)")
SCORES = (
    *("probabilities", "probs", "proba", "probas", "yproba", "yprob", "logits"),
    *("scores", "yscore", "outputs"),
)
CLASS_LIST = ("classes", "classnames", "names")
WEIGHT = ("count", "counts", "freq", "frequency", "n", "weight", "sampleweight")
CONFIDENCE = ("confidence", "conf", "score", "probability", "prob", "loss")
BOOKKEEPING = ("", "unnamed0", "name", "row", "sample", "fold", "epoch", "correct", "iscorrect")
MARGIN = ("all", "total", "totals", "sum", "grandtotal")

# Hierarchies and lists of names.
CHILD = (
    *("child", "childid", "hyponym", "node", "class", "classes", "classname", "label"),
    *("finelabel", "fine", "object", "id", "wnid", "synset", "name"),
)
PARENT = ("parent", "parentid", "parentname", "hypernym")
CATEGORY = (
    *("category", "categorypath", "categories", "path", "group"),
    *("supercategory", "superclass", "coarselabel", "coarse"),
)
RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")
LEVEL = re.compile(r"(?:level|lvl|l)(?P<level>\d+)")
NAME = ("name", "names", "classname", "displayname", "words", "word", "description", *LABEL)
NAME_ID = (*LABEL_NUMBER, *ID, "wnid", "synset", "categoryid", "labelname", "label", "class")

_KNOWN = frozenset(
    (*PATH, *ID, *SPLIT, *LABEL, *LABEL_NUMBER, *TRUTH, *CHILD, *PARENT, *CATEGORY, *NAME, *NAME_ID)
)


def title_key(title: str) -> str:
    """A column title in lower case, without spaces and separators."""
    return re.sub(r"[\W_]", "", title.casefold())


def is_known(title: str) -> bool:
    """Whether this is a title that some reader looks for."""
    key = title_key(title)
    return key in _KNOWN or bool(PREDICTION.fullmatch(key))

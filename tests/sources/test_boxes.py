import json
import shutil

import numpy as np
import pytest
from labelled_sets import content, pixels, png, reasons, sizes, write
from PIL import Image

from covaria import CovariaError, class_similarity
from covaria.imaging.reading import read_rgb
from covaria.sources import examples
from covaria.sources.boxes.box import Box
from covaria.taxonomy import read_collection

WIDTH, HEIGHT = 97, 61
CLASSES = ["dog", "cat", "ant"]  # not in the alphabet's order
# The split, the image, the class, and the box's edges.
OBJECTS = [
    (split, f"{split}{image}", name, (3 + 9 * k, 2 + image, 40 + 20 * k + image, 37 + 7 * k))
    for split, count in {"train": 2, "val": 1}.items()
    for image in range(count)
    for k, name in enumerate(CLASSES)
]
IMAGES = {image: split for split, image, _, _ in OBJECTS}


def image_files(place):
    return {
        place.format(split=s, name=name): png(name, (HEIGHT, WIDTH)) for name, s in IMAGES.items()
    }


def coco(split, objects=OBJECTS):
    images = [name for name in IMAGES if IMAGES[name] == split]
    data = {
        "images": [
            {"id": n, "file_name": f"{n}.png", "width": WIDTH, "height": HEIGHT} for n in images
        ],
        "categories": [{"id": 3 * k + 1, "name": name} for k, name in enumerate(CLASSES)],
        "annotations": [
            {
                "image_id": image,
                "category_id": 3 * CLASSES.index(name) + 1,
                "bbox": [x, y, u - x, v - y],
            }
            for own, image, name, (x, y, u, v) in objects
            if own == split
        ],
    }
    return json.dumps(data)


def voc(image):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    hand = f"<part><name>hand</name><bndbox>{box.format(1, 1, 9, 9)}</bndbox></part>"
    objects = "".join(
        f"<object>{hand}<name>{name}</name><bndbox>{box.format(*edges)}</bndbox></object>"
        for _, own, name, edges in OBJECTS
        if own == image
    )
    return f"<annotation><filename>before renaming.jpg</filename>{objects}</annotation>"


def fractions(x, y, u, v):
    values = (x + u) / 2 / WIDTH, (y + v) / 2 / HEIGHT, (u - x) / WIDTH, (v - y) / HEIGHT
    return [f"{value:.6f}" for value in values]


def yolo(image, numbers=fractions):
    rows = [(name, edges) for _, own, name, edges in OBJECTS if own == image]
    return "".join(f"{CLASSES.index(name)} {' '.join(numbers(*edges))}\n" for name, edges in rows)


def polygon(x, y, u, v):
    points = [(x, y), (u, y + 1), (u - 1, v), (x + 1, v - 1)]
    return [f"{value:.6f}" for a, b in points for value in (a / WIDTH, b / HEIGHT)]


def csv(header, numbers):
    rows = [f"{i}.png,{name},{s},{','.join(map(str, numbers(*e)))}" for s, i, name, e in OBJECTS]
    return "\n".join([f"filename,class,split,{header}", *rows])


def for_images(place, text):
    return {place.format(split=split, name=name): text(name) for name, split in IMAGES.items()}


FORMS = {
    "coco": lambda: {
        **image_files("{split}/{name}.png"),
        **{f"annotations/instances_{split}.json": coco(split) for split in ("train", "val")},
        "annotations/person_keypoints_train.json": coco("train"),
    },
    "roboflow": lambda: {
        **image_files("{split}/{name}.png"),
        **{f"{split}/_annotations.coco.json": coco(split) for split in ("train", "val")},
    },
    "voc": lambda: {
        **image_files("VOC2012/JPEGImages/{name}.png"),
        **image_files("VOC2012/SegmentationClass/{name}.png"),
        **for_images("VOC2012/Annotations/{name}.xml", voc),
        "VOC2012/ImageSets/Main/trainval.txt": "train0\ntrain1\nval0\n",
        "VOC2012/ImageSets/Main/train.txt": "train0\r\ntrain1\r\n",
        "VOC2012/ImageSets/Main/val.txt": "val0\n",
    },
    "labelimg": lambda: image_files("{split}/{name}.png") | for_images("{split}/{name}.xml", voc),
    "yolo": lambda: {
        **image_files("images/{split}/{name}.png"),
        **for_images("labels/{split}/{name}.txt", yolo),
        "data.yaml": f"path: /elsewhere\ntrain: images/train\nval: images/val\nnames: {CLASSES}",
    },
    "yolo lists": lambda: {
        **image_files("images/{name}.png"),
        **for_images("labels/{name}.txt", yolo),
        "a.txt": "./images/train0.png\n/old/images/train1.png\n",
        "b.txt": "./images/val0.png\n",
        "pets.yaml": "train: a.txt\nval: b.txt\nnames:\n  0: dog\n  1: cat\n  2: ant\n",
    },
    "yolo polygons": lambda: {
        **image_files("{split}/images/{name}.png"),
        **for_images("{split}/labels/{name}.txt", lambda name: yolo(name, polygon)),
        "train/labels/classes.txt": "\n".join(CLASSES),
    },
    "corners": lambda: {
        **image_files("images/{name}.png"),
        "t.csv": csv("xmin,ymin,xmax,ymax,width,height", lambda *edges: (*edges, WIDTH, HEIGHT)),
    },
    "sizes": lambda: {
        **image_files("{name}.png"),
        "t.csv": csv("x,y,w,h", lambda x, y, u, v: (x, y, u - x, v - y)),
    },
    "centres": lambda: {
        **image_files("{name}.png"),
        "t.csv": csv("x_center,y_center,width,height", fractions),
    },
    "lists": lambda: {
        **image_files("{name}.png"),
        "t.csv": csv("xyxy", lambda *edges: [f'"{list(edges)}"']),
    },
}


def crops():
    return sorted(
        (split, name, read_rgb(pixels(image, (HEIGHT, WIDTH))[y:v, x:u]).tobytes())
        for split, image, name, (x, y, u, v) in OBJECTS
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_crops_from_a_folder_or_an_archive(tmp_path, form):
    folder = write(tmp_path / "set", FORMS[form]())
    assert content(folder) == crops()
    assert content(shutil.make_archive(tmp_path / "set", "gztar", tmp_path, "set")) == crops()


def test_four_forms_give_one_matrix(tmp_path):
    files = {
        "coco": "annotations/instances_train.json",
        "voc": "",
        "yolo": "data.yaml",
        "corners": "t.csv",
    }
    sources = [write(tmp_path / form, FORMS[form]()) / name for form, name in files.items()]
    first, *others = (class_similarity(source, "pooled") for source in sources)
    assert (first.classes, first.collection.source_classes) == (
        ("ant", "cat", "dog"),
        tuple(CLASSES),
    )
    for other in others:
        assert other.classes == first.classes
        assert np.array_equal(other.matrix, first.matrix)


def test_the_folder_of_the_annotations_stands_for_the_set(tmp_path):
    assert content(write(tmp_path / "a", FORMS["coco"]()) / "annotations") == crops()
    assert content(write(tmp_path / "b", FORMS["voc"]()) / "VOC2012/Annotations") == crops()


def test_box_files_overrule_the_folders_that_they_lie_in(tmp_path):
    files = image_files("day-{name}/{name}.png") | for_images("day-{name}/{name}.xml", voc)
    assert read_collection(write(tmp_path, files)).classes == ("ant", "cat", "dog")


def test_an_image_is_decoded_once_for_all_its_boxes(tmp_path, monkeypatch):
    decoded, decode = [], examples.decode_file
    monkeypatch.setattr(examples, "decode_file", lambda path: decoded.append(path) or decode(path))
    class_similarity(write(tmp_path, FORMS["coco"]()), "pooled")
    assert len(decoded) == len(IMAGES)


def test_boxes_are_clipped_and_empty_ones_listed(tmp_path):
    odd = [(80, 40, 500, 500), (5, 5, 5, 20), (200, 5, 300, 20), (5.1, 5, 5.3, 20)]
    objects = OBJECTS + [("train", "train0", "cat", edges) for edges in odd]
    write(tmp_path, image_files("{name}.png") | {"train.json": coco("train", objects)})
    collection = class_similarity(tmp_path, "pooled").collection
    assert sizes(collection) == {"ant": 2, "cat": 3, "dog": 2}
    clipped = next(one for one in collection.examples if one.box.right == 500)
    assert np.array_equal(clipped.image(), pixels("train0", (HEIGHT, WIDTH))[40:, 80:])
    outside = "its box lies outside the image of 97 × 61 pixels"
    assert [case.reason for case in collection.skipped] == [
        "its box is empty",
        outside,
        "its box is empty",
    ]


def test_crowds_and_missing_images_are_listed(tmp_path):
    data = json.loads(coco("train"))
    data["images"].append({"id": "x", "file_name": "gone.png"})
    box = {"category_id": 1, "bbox": [0, 0, 9, 9]}
    data["annotations"] += [box | {"image_id": "x"}, box | {"image_id": "train0", "iscrowd": 1}]
    write(tmp_path, image_files("{name}.png") | {"all.json": json.dumps(data)})
    assert reasons(class_similarity(tmp_path, "pooled").collection) == {
        "gone.png": "No such file or directory",
        "train0.png": "its box holds a crowd, not one object",
    }


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_stated_size_tells_stored_pixels_from_upright_ones(tmp_path, orientation):
    stored, tags = np.zeros((HEIGHT, WIDTH), np.uint8), Image.Exif()
    stored[5:20, 10:40], tags[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "a.png", exif=tags)
    box = Box(10, 5, 40, 20, frame=(WIDTH, HEIGHT))
    crop = examples.Example(tmp_path / "a.png", box=box).image()
    assert (crop.shape[:2], crop.min()) == ((30, 15), 255)


def test_boxes_follow_an_image_that_was_resized_but_not_one_of_another_shape():
    image = pixels(0, (30, 40))
    assert np.array_equal(Box(10, 20, 30, 40, (80, 60)).crop(image), image[10:20, 5:15])
    with pytest.raises(CovariaError, match="is for an image of 80 × 20 pixels"):
        Box(10, 2, 30, 4, (80, 20)).crop(image)


def test_a_sample_of_boxes_is_spread_over_the_images(tmp_path):
    objects = [("train", "train0", "cat", (0, 0, 9, k + 9)) for k in range(3)] + OBJECTS
    write(tmp_path, image_files("{name}.png") | {"train.json": coco("train", objects)})
    cats = [one for one in read_collection(tmp_path, per_class=2).examples if one.label == "cat"]
    assert [one.path.name for one in cats] == ["train0.png", "train1.png"]


@pytest.mark.parametrize(
    ("form", "name", "change", "message"),
    [
        ("coco", "annotations/instances_val.json", lambda text: text[:-9], "not valid JSON"),
        ("coco", "annotations/instances_val.json", lambda text: text[:60], "not valid JSON"),
        (
            "coco",
            "annotations/instances_val.json",
            ('"bbox": [3, ', '"bbox": ['),
            "annotation 1: its 'bbox'",
        ),
        (
            "coco",
            "annotations/instances_val.json",
            ('y_id": 4', 'y_id": 5'),
            "no category has the id 5",
        ),
        (
            "coco",
            "annotations/instances_val.json",
            ('"image_id"', '"image"'),
            "it has no 'image_id'",
        ),
        ("voc", "VOC2012/Annotations/val0.xml", lambda text: text[:-9], "not valid XML"),
        ("voc", "VOC2012/Annotations/val0.xml", ("<xmin>3<", "<xmin>x<"), "object 1: it needs"),
        ("yolo", "labels/val/val0.txt", lambda text: text + "1 0.5 0.5\n", "line 4: expected"),
        ("yolo", "labels/val/val0.txt", lambda text: text + "3 .5 .5 .1 .1", "no class 3"),
        ("yolo", "labels/val/val0.txt", lambda text: text + "1 50 30 9 9", "fractions"),
        ("corners", "t.csv", (",3,2,40", ",3,,40"), "the box is not whole"),
        ("corners", "t.csv", ("ymax", "other"), "a box needs xmin, ymin, xmax and ymax"),
        ("lists", "t.csv", ("xyxy", "bbox"), "call the column 'xyxy' or 'xywh'"),
    ],
)
def test_a_broken_annotation_is_named_with_its_file(tmp_path, form, name, change, message):
    files = FORMS[form]()
    files[name] = change(files[name]) if callable(change) else files[name].replace(*change, 1)
    with pytest.raises(CovariaError, match=message) as refusal:
        read_collection(write(tmp_path, files))
    assert str(tmp_path / name) in str(refusal.value)


def test_real_voc_boxes_show_their_classes(data):
    found = class_similarity(data / "blood-cells", "pooled", per_class=15)
    assert found.classes == ("Platelets", "RBC", "WBC")
    assert found.objects.auc == 1

"""A data set of one tiny image, many times over, in each form that Covaria reads."""

import io
import json
import tarfile
import zipfile

import numpy as np
import pandas as pd
from PIL import Image

CLASSES = 100
PIXELS = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
BUFFER = io.BytesIO()
Image.fromarray(PIXELS).save(BUFFER, "jpeg")
JPEG = BUFFER.getvalue()
VOC = (
    "<annotation><object><name>c{}</name><bndbox><xmin>2</xmin><ymin>2</ymin>"
    "<xmax>30</xmax><ymax>30</ymax></bndbox></object></annotation>"
)


def in_classes(count):
    return {f"train/c{n % CLASSES}/{n}.jpg": JPEG for n in range(count)}


def flat(count):
    return {f"images/{n}.jpg": JPEG for n in range(count)}


def as_folder(path, files):
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def as_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def as_tar(path, files):
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def beside(count, place, text):
    return {place.format(n): text.format(n % CLASSES).encode() for n in range(count)}


def kaggle(count):
    rows = "".join(f"{n},c{n % CLASSES}\n" for n in range(count))
    return flat(count) | {"labels.csv": f"id,label\n{rows}".encode()}


def coco(count):
    boxes = [
        {"image_id": n, "category_id": n % CLASSES, "bbox": [2, 2, 9, 9]} for n in range(count)
    ]
    data = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(count)],
        "categories": [{"id": n, "name": f"c{n}"} for n in range(CLASSES)],
        "annotations": boxes,
    }
    return flat(count) | {"annotations/train.json": json.dumps(data).encode()}


def parquet(path, count):
    images = [JPEG + b"%d" % n for n in range(count)]
    pd.DataFrame({"image": images, "label": np.arange(count) % CLASSES}).to_parquet(path)
    return path


def npz(path, count):
    images = np.broadcast_to(PIXELS, (count, *PIXELS.shape))
    np.savez_compressed(path, images=images, labels=np.arange(count) % CLASSES)
    return path


FORMS = {
    "class folders": lambda at, n: as_folder(at, in_classes(n)),
    "zip": lambda at, n: as_zip(at / "a.zip", in_classes(n)),
    "tar.gz": lambda at, n: as_tar(at / "a.tar.gz", in_classes(n)),
    "table of ids, zip": lambda at, n: as_zip(at / "a.zip", kaggle(n)),
    "COCO, zip": lambda at, n: as_zip(at / "a.zip", coco(n)),
    "VOC, tar.gz": lambda at, n: as_tar(at / "a.tgz", flat(n) | beside(n, "xml/{}.xml", VOC)),
    "YOLO, tar.gz": lambda at, n: as_tar(
        at / "a.tgz", flat(n) | beside(n, "labels/{}.txt", "{} .5 .5 .5 .5")
    ),
    "WebDataset": lambda at, n: as_tar(at / "a.tgz", flat(n) | beside(n, "images/{}.cls", "{}")),
    "Parquet": lambda at, n: parquet(at / "a.parquet", n),
    "npz": lambda at, n: npz(at / "a.npz", n),
}

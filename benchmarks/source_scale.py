"""The time to list a source and to fetch all its images, for each form, at two sizes.

Run: python benchmarks/source_scale.py [SMALL LARGE]
Decoding and describing cost the same for every form, so they are left out.
"""

import io
import json
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from covaria.sources.examples import by_image
from covaria.taxonomy import read_collection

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


def microseconds_an_image(write, count):
    with tempfile.TemporaryDirectory() as folder:
        source = write(Path(folder), count)
        start = time.process_time()
        examples = read_collection(source).examples
        for rows in by_image(examples):
            examples[rows[0]].content()
        assert len(examples) == count
        return (time.process_time() - start) / count * 1e6


if __name__ == "__main__":
    small, large = map(int, sys.argv[1:3] or (10_000, 100_000))
    print(f"| Form | µs an image, of {small:,} | Of {large:,} |\n|---|---|---|")
    for form, write in FORMS.items():
        microseconds_an_image(write, 2 * CLASSES)  # imports
        times = [microseconds_an_image(write, count) for count in (small, large)]
        print(f"| {form} | {times[0]:.0f} | {times[1]:.0f} |", flush=True)

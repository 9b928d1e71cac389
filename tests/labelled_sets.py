"""Tiny labelled sets, and what a collection makes of them."""

import io
import zlib

import numpy as np
from PIL import Image

from covaria.imaging.reading import read_rgb
from covaria.taxonomy import read_collection


def pixels(seed, size=(24, 32)):
    """Smooth colours, different for each name or number."""
    random = np.random.default_rng(zlib.crc32(str(seed).encode()))
    coarse = Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8))
    return np.asarray(coarse.resize(size[::-1], Image.Resampling.BICUBIC))


def png(seed, size=(24, 32)):
    buffer = io.BytesIO()
    Image.fromarray(pixels(seed, size)).save(buffer, "png")
    return buffer.getvalue()


def write(root, files):
    """Files by name. For a string of names, each is a picture, or a folder if it ends in /."""
    if isinstance(files, str):
        files = {name: png(name) for name in files.split()}
    for name, content in files.items():
        path = root / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def sizes(collection):
    return dict(zip(collection.classes, collection.sizes.tolist(), strict=True))


def reasons(collection):
    return {collection.shown(case.path): case.reason for case in collection.skipped}


def content(source, *arguments, **options):
    """Each example's split, label and pixels, in an order that does not depend on the source."""
    examples = read_collection(source, *arguments, **options).everything
    return sorted((one.split, one.label or "", read_rgb(one.image()).tobytes()) for one in examples)


def two_splits():
    """The names of three training images and one test image, for each of two classes."""
    counts = {"train": 3, "test": 1}
    return [
        f"{split}/{label}/{number}.png"
        for split, count in counts.items()
        for label in ("cat", "dog")
        for number in range(count)
    ]


def expected(names):
    rows = [(*name.split("/")[:2], read_rgb(pixels(name)).tobytes()) for name in names]
    return sorted(rows)

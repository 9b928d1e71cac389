"""Reading ordinary files, and extracting from a 12-megapixel JPEG with max_size=1600.

Takes about 15 seconds. It uses public names only, so it also times another version of Covaria
that is first on PYTHONPATH: python benchmarks/reading.py PHOTOGRAPH
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import covaria
from covaria.taxonomy import Pooled


def least_milliseconds(function, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main(photograph, folder):
    photo = Image.open(photograph).convert("RGB")
    # Enlarging alone would give a smooth picture, which decodes faster than a camera's.
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1))
    large = Image.fromarray((photo.resize((4000, 3000)) + grain).clip(0, 255).astype(np.uint8))
    for size, repeats in (((32, 32), 500), ((320, 240), 100), ((4000, 3000), 3)):
        for suffix in ("jpg", "png"):
            path = folder / f"{size[0]}.{suffix}"
            large.resize(size).save(path, quality=92, compress_level=1)
            took = least_milliseconds(partial(covaria.read_image, path), repeats)
            print(f"read_image, {size[0]} × {size[1]} {suffix}: {took:.3f} ms")
    for name, function, repeats in (
        ("extract, max_size=1600", partial(covaria.extract, folder / "4000.jpg", max_size=1600), 5),
        ("pooled vector, 320 × 240", partial(Pooled().vector, folder / "320.jpg"), 100),
    ):
        print(f"{name}: {least_milliseconds(function, repeats):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))

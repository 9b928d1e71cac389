"""Time and memory of `covaria taxonomy --embeddings` for many classes and many images.

python benchmarks/many_classes.py [--write]   # two minutes
"""

import timing  # isort: skip

import tempfile
from pathlib import Path

import commands
import numpy as np
from pages import publish_table

SIZES = [(100, 10_000), (100, 100_000), (1_000, 100_000), (5_000, 50_000)]
DIMENSIONS = 384
CLASSES_A_CATEGORY = 50


def write_collection(folder, classes, images):
    """Random vectors around classes, which lie around categories."""
    random = np.random.default_rng(0)
    labels, categories = np.arange(images) % classes, np.arange(classes) // CLASSES_A_CATEGORY
    centres = random.normal(size=(classes, DIMENSIONS))
    centres += random.normal(size=centres.shape)[categories]
    vectors = 2 * random.standard_normal((images, DIMENSIONS), np.float32)
    vectors += centres.astype(np.float32)[labels]
    np.savez(folder / "vectors.npz", vectors=vectors, labels=labels)
    lines = [f"{label},category {category}\n" for label, category in enumerate(categories)]
    (folder / "reference.csv").write_text("class,category\n" + "".join(lines))


def rows():
    for classes, images in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_collection(folder, classes, images)
            files = "--embeddings", folder / "vectors.npz", "--reference", folder / "reference.csv"
            run = commands.covaria("taxonomy", *files, "--workers", 1)
        yield f"{classes:,}", f"{images:,}", f"{run.cpu_seconds:.0f} s", f"{run.megabytes:,.0f} MB"


if __name__ == "__main__":
    timing.print_machine()
    publish_table("class-trees.md", "scale", ["Classes", "Images", "Time", "Peak memory"], rows())

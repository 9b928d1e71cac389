"""Each method's results on one image, stored with its version: python tests/golden.py renews them.

The cache and a descriptor's identity trust a method's `version`. So an entry is renewed only
if that version has moved, and a change of results without it fails the tests.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pictures import rotation, texture
from tiny_dinov2 import write_tiny_dinov2

from covaria import Features, describe, detect
from covaria.descriptors.registry import DESCRIPTORS as DEFAULT_DESCRIPTORS
from covaria.detectors.registry import CLASSIC_DETECTORS
from covaria.detectors.registry import DETECTORS as DEFAULT_DETECTORS
from covaria.extraction.resolver import as_descriptor, as_detector
from covaria.taxonomy.measures.registry import MEASURES, as_measure

FILE = Path(__file__).with_suffix(".npz")
STORED_REGIONS = 20
DETECTORS = [*DEFAULT_DETECTORS]
DETECTORS += [f"classic:{name}" for name, preset in CLASSIC_DETECTORS.items() if preset != name]
DESCRIPTORS = [*DEFAULT_DESCRIPTORS, "classic:sift", "classic:rootsift", "classic:dsp-sift"]


def picture():
    """Blobs, and rectangles for the detectors that need corners and lines."""
    image = 0.5 * texture(120, 150)
    random = np.random.default_rng(0)
    for top, left, height, width in random.integers([5, 5, 12, 12], [90, 115, 28, 32], (9, 4)):
        image[top : top + height, left : left + width] += random.uniform(0.15, 0.3)
    return image / image.max()


def detected(name, count=STORED_REGIONS):
    """Rows of x, y, radius and response."""
    regions = detect(picture(), name, max_features=count)
    return np.column_stack([regions.centres, regions.radii, regions.response])


def described(name):
    frames = [
        np.column_stack([rotation(step) @ np.diag([4 + step, 7]), [40 + 13 * step, 45 + 6 * step]])
        for step in range(6)
    ]
    return describe(picture(), Features(frames, np.ones(6), None), name).descriptors


def measured(name):
    """A measure's description of a coloured picture. The network has fixed, random weights."""
    colours = np.dstack([picture(), picture() ** 2, texture(120, 150, seed=1)])
    with TemporaryDirectory() as folder:
        options = {"model": write_tiny_dinov2(Path(folder))} if name == "learned" else {}
        measure = as_measure(name, **options)
        return measure.describe([measure.read(colours)])[0]


METHODS = {f"detector {name}": (as_detector, detected, name) for name in DETECTORS} | {
    f"descriptor {name}": (as_descriptor, described, name) for name in DESCRIPTORS
}
METHODS |= {f"measure {name}": (as_measure, measured, name) for name in MEASURES}


def version_of(key):
    resolve, _, name = METHODS[key]
    return resolve(name).version


if __name__ == "__main__":
    entries = dict(np.load(FILE)) if FILE.exists() else {}
    for key, (_, run, name) in METHODS.items():
        if entries.get(f"{key} version") != version_of(key):
            entries |= {key: run(name), f"{key} version": version_of(key)}
            print("Renewed", key)
    np.savez_compressed(FILE, **entries)

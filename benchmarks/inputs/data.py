"""The folder that COVARIA_DATA names. With --quick, everything in it comes cut down."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.settings import BenchmarkError, few, is_quick, work_folder
from covaria import benchmark

TUNED_ON = "graf", "boat", "bikes", "leuven"
CHECKED_ON = "wall", "bark", "trees", "ubc"
TUNED_SCENES = "fountain", "buddha", "sacre-coeur"
HELD_OUT_SCENES = "castle", "temple"
# What Mikolajczyk's Hessian-Affine detector finds in graf's first image, at threshold 500.
ORIGINAL_REGIONS = 2454
# The options of `evaluate` for repeatability and matching score, as the 2005 papers have them.
OXFORD_PROTOCOL = {
    "protocol": "oxford",
    "max_features": 1000,
    "evaluations": ["regions", "matching"],
}

_QUICK_SHRINK = 5


def path(name=""):
    if not os.environ.get("COVARIA_DATA"):
        raise BenchmarkError("Set COVARIA_DATA to the data folder that CONTRIBUTING.md describes.")
    found = Path(os.environ["COVARIA_DATA"], name).absolute()
    if not found.exists():
        raise BenchmarkError(f"{found} is missing. CONTRIBUTING.md says where it comes from.")
    return found


def files(pattern):
    """The files below one entry of the data folder, such as "oxford/*/img1.png"."""
    entry, _, below = pattern.partition("/")
    return sorted(path(entry).glob(below))


def grey(file):
    """An image as bytes, which every peer takes."""
    return np.array(Image.open(file).convert("L"))


def sequence(name):
    """An Oxford sequence."""
    whole = benchmark.read_sequence(path("oxford") / name)
    if not is_quick():
        return whole
    images = tuple(np.array(Image.open(file).reduce(_QUICK_SHRINK)) for file in whole.images)
    zoom = np.diag([_QUICK_SHRINK, _QUICK_SHRINK, 1])
    homographies = tuple(np.linalg.inv(zoom) @ each @ zoom for each in whole.homographies)
    return replace(whole, images=images, homographies=homographies)


def sequences(names=TUNED_ON + CHECKED_ON):
    return [sequence(name) for name in sorted(names)]


def with_images(sequence, *numbers):
    """The sequence with its first image and those of the given numbers."""
    return replace(
        sequence,
        images=tuple(sequence.images[number - 1] for number in (1, *numbers)),
        homographies=tuple(sequence.homographies[number - 2] for number in numbers),
        amounts=tuple(sequence.amounts[number - 2] for number in numbers),
    )


def grey_views(sequence):
    """A sequence's images as bytes."""
    return [
        grey(image) if isinstance(image, Path) else np.array(Image.fromarray(image).convert("L"))
        for image in sequence.images
    ]


def first_views(names=TUNED_ON + CHECKED_ON):
    """The first image of each sequence, as bytes."""
    return [grey_views(each)[0] for each in sequences(names)]


def pair_sets(*names):
    """Scenes or sets of hard pairs, such as "scenes/castle"."""
    sets = [pairs for name in names for pairs in benchmark.read_pair_sets(path(name))]
    return [replace(pairs, pairs=few(pairs.pairs, 1)) for pairs in sets]


def scene_pairs(names):
    return pair_sets(*(f"scenes/{name}" for name in names))


def scene(name):
    """The folder of a scene's images."""
    if is_quick():
        return _linked(f"scenes/{name}", files(f"scenes/{name}/*.jpg")[:4])
    return path(f"scenes/{name}")


def cameras(scene_name):
    return json.loads(path(f"scenes/{scene_name}/cameras.json").read_text())


def collection(name):
    """A folder of class folders."""
    return sample(name) if is_quick() else path(name)


def sample(name):
    """A collection's first eight classes, with six images each."""
    classes = files(f"{name}/*")[:8]
    return _linked(name, [image for folder in classes for image in sorted(folder.iterdir())[:6]])


def reference(name):
    """The categories of a collection's classes."""
    return path(f"{name}-reference.csv")


def _linked(name, chosen):
    """A copy of an entry in the work folder, with links to only the chosen files."""
    folder = work_folder() / name
    for file in chosen:
        link = folder / file.relative_to(path(name))
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
    return folder

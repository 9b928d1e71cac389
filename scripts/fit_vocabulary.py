"""Fit the pooled measure's visual words on scikit-image's public-domain and CC0 photographs.

python scripts/fit_vocabulary.py
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage import data

from covaria.imaging.reading import read_rgb
from covaria.taxonomy.measures.dense import MIRROR, dense_descriptors, working_copy
from covaria.taxonomy.measures.pooled import Vocabulary

TARGET = Path(__file__).parents[1] / "src/covaria/taxonomy/measures/data/vocabulary.npz"
VIEWS = dict.fromkeys(["astronaut", "camera", "chelsea", "coffee", "coins", "rocket", "horse"], 16)
VIEWS |= dict.fromkeys(["brick", "grass", "gravel", "clock", "text"], 4)
SAMPLES_PER_VIEW = 600


def samples(random):
    """Descriptors and colours from random crops and quarter turns."""
    for name, views in VIEWS.items():
        photograph = read_rgb(getattr(data, name)())
        for _ in range(views):
            side = int(min(photograph.shape[:2]) * random.uniform(0.5, 1))
            top, left = random.integers(np.subtract(photograph.shape[:2], side - 1))
            view = np.rot90(photograph[top : top + side, left : left + side], random.integers(4))
            descriptors, colours = dense_descriptors(working_copy(np.ascontiguousarray(view)))
            chosen = random.choice(len(colours), SAMPLES_PER_VIEW, replace=False)
            yield descriptors[chosen], colours[chosen]


def fit(words=48, components=29, seed=0):
    random = np.random.default_rng(seed)
    descriptors, colours = map(np.concatenate, zip(*samples(random), strict=True))
    # With every descriptor's mirror image in the sample, each component is even or odd.
    covariance = np.cov(np.vstack([descriptors, descriptors[:, MIRROR.ravel()]]).T)
    basis = np.linalg.eigh(covariance)[1][:, : -components - 1 : -1].astype(np.float32)
    signs = np.append(np.vecdot(basis.T, basis[MIRROR.ravel()].T).round(), np.ones(3, np.float32))
    vocabulary = Vocabulary(np.ascontiguousarray(basis), signs, np.empty(0))
    points = vocabulary.reduced(descriptors, colours)
    vocabulary = replace(vocabulary, words=random.choice(points, words, replace=False))
    for _ in range(30):  # k-means
        sums, counts = vocabulary.totals(points)
        vocabulary = replace(vocabulary, words=sums / np.maximum(counts, 1)[:, None])
    return vocabulary


if __name__ == "__main__":
    np.savez(TARGET, **vars(fit()))

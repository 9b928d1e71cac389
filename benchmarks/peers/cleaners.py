"""The audit's peers: cleanlab for labels, and cleanvision and a perceptual hash for duplicates."""

from itertools import combinations
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from cleanvision import Imagelab
from imagehash import phash
from PIL import Image, ImageOps
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

HASH_BITS_APART = 8


def cleanlab_suspicion(vectors, labels, penalty):
    """Its documented recipe: out-of-sample probabilities of a logistic regression."""
    model = LogisticRegression(alpha=penalty, max_iter=500)
    chances = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
    methods = "self_confidence", "normalized_margin"
    return [-get_label_quality_scores(labels, chances, method=method) for method in methods]


def cleanvision_pairs(folder):
    kinds = "exact_duplicates", "near_duplicates"
    lab = Imagelab(filepaths=[str(file) for file in folder.glob("*/*/*")], verbose=False)
    lab.find_issues({kind: {} for kind in kinds}, n_jobs=1, verbose=False)
    groups = (group for kind in kinds for group in lab.info[kind]["sets"])
    return [pair for group in groups for pair in combinations(map(Path, group), 2)]


def hash_pairs(folder):
    """pHash of 64 bits, of each image and of its mirror image."""
    files = sorted(folder.glob("*/*/*"))
    plain = [phash(Image.open(file)).hash.ravel() for file in files]
    mirrored = [phash(ImageOps.mirror(Image.open(file))).hash.ravel() for file in files]
    apart = 64 * np.minimum(cdist(plain, plain, "hamming"), cdist(plain, mirrored, "hamming"))
    return [(files[a], files[b]) for a, b in np.argwhere(np.triu(apart <= HASH_BITS_APART, 1))]

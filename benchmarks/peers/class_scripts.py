"""What one would write in place of `covaria taxonomy`: the class matrix, and nothing else.

They run as whole programs, so this module does not import Covaria:

    python -m benchmarks.peers.class_scripts dense|sparse|associations FOLDER
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import gemm
from benchmarks.settings import ROOT

VOCABULARY = ROOT / "src/covaria/taxonomy/measures/data/vocabulary.npz"
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [-1, 0.5, 0.5]], np.float32) / 255


def dense_sift(sift, image):
    for side in (160, 80):
        zoom = side / np.sqrt(image.shape[0] * image.shape[1])
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        rows, columns = (range(8, length - 7, 4) for length in small.shape[:2])
        # A size of 8/3 gives cells of four pixels.
        yield (
            small,
            *sift.compute(small, [cv2.KeyPoint(x, y, 8 / 3, 0) for y in rows for x in columns]),
        )


def sparse_sift(sift, image):
    yield image, *sift.detectAndCompute(image, None)


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def pooled(folder, describe):
    basis, signs, words = (np.load(VOCABULARY)[name] for name in ("basis", "signs", "words"))
    both, sift, vectors = np.vstack([words, words * signs]), cv2.SIFT_create(), []
    paths = sorted(folder.glob("*/*.jpg"))
    for path in paths:
        sums = np.zeros_like(both)
        for image, keypoints, descriptors in describe(sift, cv2.imread(str(path))):
            if not keypoints:
                continue
            x, y = cv2.KeyPoint_convert(keypoints).astype(int).T
            roots = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
            points = np.hstack([roots @ basis, cv2.blur(image, (8, 8))[y, x] @ OPPONENTS.T])
            nearest = (points @ both.T - (both * both).sum(axis=1) / 2).argmax(axis=1)
            sums += np.eye(len(both), dtype=np.float32)[nearest].T @ (points - both[nearest])
        residuals = sums[: len(words)] + sums[len(words) :] * signs
        vectors.append(unit(unit(np.sign(residuals) * np.sqrt(np.abs(residuals))).ravel()))
    means = unit(_members(paths).T @ (vectors - np.mean(vectors, axis=0)))
    return means @ means.T


def associations(folder):
    import pyhesaff

    paths = sorted(folder.glob("*/*.jpg"))
    images = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    # pyhesaff has no budget and gives no responses, so its first 150 regions are kept.
    counts = gemm.association_counts([pyhesaff.detect_feats_in_image(i)[1][:150] for i in images])
    return _members(paths).T @ counts @ _members(paths)


def _members(paths):
    """(images, classes), with a 1 for each image's own."""
    classes, labels = np.unique([path.parent for path in paths], return_inverse=True)
    return np.eye(len(classes))[labels]


SCRIPTS = {
    "dense": partial(pooled, describe=dense_sift),
    "sparse": partial(pooled, describe=sparse_sift),
    "associations": associations,
}

if __name__ == "__main__":
    print(SCRIPTS[sys.argv[1]](Path(sys.argv[2])))

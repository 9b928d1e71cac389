"""The pooled measure on 1,000 photographs, against associations, and OpenCV with NumPy.

The peers pool in the same way, and write no statistics and no report. The dense one describes
the grid that Covaria does; the sparse one describes OpenCV's own, far fewer keypoints.
"""

import timing  # isort: skip

import sys
from pathlib import Path

import commands
import cv2
import numpy as np

VOCABULARY = Path(__file__).parents[1] / "src/covaria/taxonomy/measures/data/vocabulary.npz"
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


def peer(describe):
    basis, signs, words = (np.load(VOCABULARY)[name] for name in ("basis", "signs", "words"))
    both, sift, vectors = np.vstack([words, words * signs]), cv2.SIFT_create(), []
    for path in sorted(timing.data_folder().glob("caltech101/*/*.jpg")):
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
    means = unit((vectors - np.mean(vectors, axis=0)).reshape(50, 20, -1).mean(axis=1))
    print(means @ means.T)


def ours():
    import covaria

    print(covaria.class_similarity(timing.data_folder() / "caltech101", "pooled").matrix)


SCRIPTS = {"ours": ours, "dense": lambda: peer(dense_sift), "sparse": lambda: peer(sparse_sift)}


def rows():
    for measure in ("pooled", "associations"):  # fills the kernel cache
        commands.covaria("demo", "--measure", measure)
    command, associations = (commands.taxonomy(name, 1) for name in ("pooled", "associations"))
    script, dense, sparse = (commands.python(__file__, name) for name in SCRIPTS)
    for work, peer_name, *runs in [
        ("The matrix", "OpenCV SIFT on the same grid", script, dense),
        ("The matrix", "OpenCV SIFT at its keypoints", script, sparse),
        ("Whole command", "--measure associations", command, associations),
        ("Whole command", "OpenCV SIFT on the same grid, the matrix only", command, dense),
    ]:
        own, other = (run.cpu_seconds for run in runs)
        yield work, peer_name, f"{own:.1f}", f"{other:.1f}", f"{other / own:.1f}×"


if __name__ == "__main__":
    if sys.argv[1:]:
        SCRIPTS[sys.argv[1]]()
    else:
        timing.print_machine()
        timing.print_table(["Work", "Peer", "Ours, s", "Peer, s", "Ratio"], rows())

"""`match_images` on 3D scenes, hard pairs and unrelated pairs, and its time beside two peers.

    python benchmarks/two_images.py [quality] [speed] [unrelated]

The three parts take about 1.5, 1.5 and 3 minutes. The peers need the extra [peers].
"""

import random
import sys
import time
from dataclasses import replace

import timing  # isort: skip

import matcher_peers
import numpy as np

import covaria
from covaria import benchmark

DATA = timing.data_folder()
UNRELATED_PAIRS = 480


def quality():
    """Scored on the model and the points that `match_images` itself returns."""
    method = {"ours": benchmark.MatchImages(estimator="own")}
    scenes = benchmark.evaluate_pairs(DATA / "scenes", method)
    hard = benchmark.evaluate_pairs(DATA / "hard-pairs", method)
    names = "pose_auc_1", "pose_auc_5", "pose_auc_20", "epipolar_distance"
    rows = [(name, scenes.figure(name, "ours")) for name in names]
    rows += [(f"hard pairs {name}", hard.figure(name, "ours")) for name in ("solved", "wrong")]
    timing.print_table(["Figure", "Value (95% interval)"], rows)


def speed():
    """CPU seconds from two files to the model. The peers' times leave the model's fit out."""

    def with_colmap(pair):
        greys = (covaria.read_image(path) for path in (pair.a, pair.b))
        covaria.match(*map(matcher_peers.colmap_sift, greys))

    def pose(pair):
        cameras = pair.truth.a.K, pair.truth.b.K
        covaria.match_images(pair.a, pair.b, "essential", intrinsics=cameras)

    large = pairs_in("scenes/fountain")[::6] + pairs_in("scenes/castle")[::8]
    hard = mean_seconds(
        pairs_in("hard-pairs"),
        lambda pair: covaria.match_images(pair.a, pair.b, pair.truth.model),
        lambda pair: matcher_peers.xfeat_lighterglue(pair.a, pair.b),
    )
    rows = [
        ("1.5 megapixels, COLMAP's SIFT", *mean_seconds(large, pose, with_colmap)),
        ("Hard pairs, XFeat + LighterGlue", *hard),
    ]
    timing.print_table(
        ["Pairs and peer", "Covaria, s", "Peer, s", "Times as fast"],
        [(name, f"{ours:.3f}", f"{peer:.3f}", f"{peer / ours:.1f}") for name, ours, peer in rows],
    )


def pairs_in(folder):
    return [
        replace(pair, a=pairs.folder / pair.a, b=pairs.folder / pair.b)
        for pairs in benchmark.read_pair_sets(DATA / folder)
        for pair in pairs.pairs
    ]


def mean_seconds(pairs, *methods):
    for method in methods:
        method(pairs[0])  # Loads kernels and weights.
    seconds = np.zeros(len(methods))
    for pair in pairs:
        for index, method in enumerate(methods):
            start = time.process_time()
            method(pair)
            seconds[index] += time.process_time() - start
    return seconds / len(pairs)


def unrelated():
    """Pairs of different subjects, with a homography and a fundamental matrix in turn."""
    kinds = {
        "Caltech-101": ("caltech101/*/*.jpg", lambda path: path.parent, 0.5),
        "Buildings": ("search/buildings/*/*.jpg", lambda path: path.name.split("_")[0], 0.25),
        "Hard pairs, mixed up": ("hard-pairs/*/*.jpg", lambda path: path.stem[:-2], 0.25),
    }
    chooser, rows = random.Random(7), []
    for name, (pattern, subject_of, share) in kinds.items():
        paths, pairs = sorted(DATA.glob(pattern)), []
        while len(pairs) < share * UNRELATED_PAIRS:
            a, b = chooser.sample(paths, 2)
            if subject_of(a) != subject_of(b):
                pairs.append((a, b, ("homography", "fundamental")[len(pairs) % 2]))
        related = [pair for pair in pairs if covaria.match_images(*pair)]
        listed = "; ".join(f"{a.name}, {b.name}, {model}" for a, b, model in related)
        rows.append((name, len(pairs), len(related), listed))
        print(*rows[-1], file=sys.stderr, flush=True)
    timing.print_table(["Images", "Pairs", "Called related", "Which"], rows)


if __name__ == "__main__":
    timing.print_machine()
    for part in (quality, speed, unrelated):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()

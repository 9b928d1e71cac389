"""The robust estimator beside PoseLib, on the same matches: accuracy and time.

Poses come from the scenes that no setting was tuned on, and homographies from the Oxford pairs.
A fundamental matrix is scored by the pose that it gives with the true intrinsics.
"""

import timing  # isort: skip

import time
from functools import lru_cache

import numpy as np
import poselib
from pages import publish_table

import covaria
from covaria.benchmark import read_pair_sets, read_sequences
from covaria.benchmark.homographies import map_points
from covaria.benchmark.pairs.scoring import Found, Model, score_pair
from covaria.matching.estimation import estimate

HELD_OUT = "castle", "temple"
SEEDS = range(3)
# PoseLib limits Sampson's distance, and Covaria the distance from the line, which is longer.
POSELIB = {
    "max_epipolar_error": 1.0,
    "max_reproj_error": 3.0,
    "min_iterations": 200,
    "max_iterations": 5000,
    "success_prob": 0.999,
}
THRESHOLDS = {"essential": 2.0, "fundamental": 2.0, "homography": 3.0}
MATCHERS = {
    "ratio 0.9": lambda a, b: covaria.match(a, b, ratio=0.9),
    "affine filter": lambda a, b: covaria.filter_matches(a, b, covaria.match(a, b, ratio=None)),
}
QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


@lru_cache(64)
def features(image):
    return covaria.extract(image, max_features=4096)


def matched(matcher, image_a, image_b):
    """Points and local maps, with the nearest descriptors first."""
    a, b = features(image_a), features(image_b)
    matches = matcher(a, b)
    rows_a, rows_b = matches[np.argsort(matches.distances)].pairs.T
    maps = b.frames[rows_b, :, :2] @ np.linalg.inv(a.frames[rows_a, :, :2])
    return a.centres[rows_a], b.centres[rows_b], maps


def by_covaria(model, matches, intrinsics, seed):
    found = estimate(model, *matches, threshold=THRESHOLDS[model], seed=seed, intrinsics=intrinsics)
    return Model(found.matrix, found.rotation, found.translation) if found else Model()


def by_poselib(model, matches, intrinsics, seed):
    options = POSELIB | {"seed": seed}
    if model != "essential":
        return Model(getattr(poselib, f"estimate_{model}")(*matches[:2], options, {})[0])
    cameras = [poselib.Camera("PINHOLE", K.ravel()[[0, 4, 2, 5]], 0, 0) for K in intrinsics]
    pose, _ = poselib.estimate_relative_pose(*matches[:2], *cameras, options, {})
    return Model(None, pose.R, pose.t)


def pose_error(truth, found):
    poses = [found]
    if found.rotation is None and found.matrix is not None:
        left, _, right = np.linalg.svd(truth.b.K.T @ found.matrix @ truth.a.K)
        sign = np.linalg.det(left @ right)
        turns = QUARTER_TURN, QUARTER_TURN.T
        poses = [Model(None, sign * left @ turn @ right, left[:, 2]) for turn in turns]
    none = np.empty((0, 2))
    return min(score_pair(truth, Found(none, none, None, pose)).pose_error for pose in poses)


def corner_error(truth, found):
    homography, (width, height) = truth
    if found.matrix is None:
        return np.inf
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
    return np.hypot(*(map_points(corners, found.matrix) - map_points(corners, homography)).T).mean()


def scene_cases(matcher):
    for name in HELD_OUT:
        (scene,) = read_pair_sets(timing.data_folder() / "scenes" / name)
        for pair in scene.pairs:
            matches = matched(matcher, scene.folder / pair.a, scene.folder / pair.b)
            yield matches, (pair.truth.a.K, pair.truth.b.K), pair.truth


def plane_cases(matcher):
    for sequence in read_sequences(timing.data_folder() / "oxford"):
        first, *others = sequence.images
        for other, homography in zip(others, sequence.homographies, strict=True):
            yield matched(matcher, first, other), None, (homography, features(first).image_size)


def compared(model, cases, error_of):
    """Each estimator's AUC at 1, 5 and 20, and how many times as fast Covaria's is."""
    errors, seconds = {by_covaria: [], by_poselib: []}, {by_covaria: 0.0, by_poselib: 0.0}
    by_covaria(model, *cases[0][:2], seed=0)  # loads the kernels
    for seed in SEEDS:
        for matches, intrinsics, truth in cases:
            for estimator in errors:
                start = time.process_time()
                found = estimator(model, matches, intrinsics, seed)
                seconds[estimator] += time.process_time() - start
                errors[estimator].append(error_of(truth, found))
    for each in errors.values():
        areas = (np.fmax(1 - np.array(each) / limit, 0).mean() for limit in (1, 5, 20))
        yield ", ".join(f"{100 * area:.1f}" for area in areas)
    yield f"{seconds[by_poselib] / seconds[by_covaria]:.1f}×"


def rows():
    for title, matcher in MATCHERS.items():
        scenes, planes = list(scene_cases(matcher)), list(plane_cases(matcher))
        yield "essential", title, *compared("essential", scenes, pose_error)
        yield "fundamental", title, *compared("fundamental", scenes, pose_error)
        yield "homography", title, *compared("homography", planes, corner_error)


if __name__ == "__main__":
    header = ["Model", "Matches", "Covaria's AUC", "PoseLib's AUC", "Speed"]
    publish_table("estimator.md", "estimator", header, rows())

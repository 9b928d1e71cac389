"""PoseLib's robust estimators."""

import poselib

from covaria.benchmark.pairs.scoring import Model

# PoseLib limits Sampson's distance, and Covaria the distance from the line, which is longer.
OPTIONS = {
    "max_epipolar_error": 1.0,
    "max_reproj_error": 3.0,
    "min_iterations": 200,
    "max_iterations": 5000,
    "success_prob": 0.999,
}


def fit(model, matches, intrinsics, seed):
    options = OPTIONS | {"seed": seed}
    if model != "essential":
        return Model(getattr(poselib, f"estimate_{model}")(*matches[:2], options, {})[0])
    cameras = [poselib.Camera("PINHOLE", K.ravel()[[0, 4, 2, 5]], 0, 0) for K in intrinsics]
    pose, _ = poselib.estimate_relative_pose(*matches[:2], *cameras, options, {})
    return Model(None, pose.R, pose.t)

"""Which matches agree on one geometry, and whether that is more than chance."""

import math
from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.errors import look_up, require, require_count, require_range
from covaria.features import Features
from covaria.matches import Matches, MatchesLike, as_matches
from covaria.matching.estimation import estimate, model_errors

# For each model: the matches that determine it, and the default threshold in pixels.
MODELS = {"homography": (4, 3.0), "affine": (3, 3.0), "fundamental": (7, 2.0)}

_MOST_FALSE_ALARMS = 1e-2
_WRONG_PAIRINGS = 20_000


@dataclass(frozen=True, eq=False)
class Verification:
    """The geometry that two images share, if any.

    Attributes:
        model: "homography", "affine" or "fundamental".
        matrix: (3, 3), with x_b ∼ matrix · x_a, or x_bᵀ · matrix · x_a = 0 for a fundamental
            matrix. None if the images are unrelated.
        matches: The matches that agree with it. Empty if the images are unrelated.
        inliers: (k,) booleans: which of the given matches those are.
        errors: Each agreeing match's distance in pixels from where the matrix puts it.
        local_affines: (inliers, 2, 3). Each maps a region of `a` onto its match in `b`.
        log10_false_alarms: log₁₀ of how many models this good random matches would offer.
            Related images are those below −2. It is infinite where no model was found.
    """

    model: str
    matrix: Array | None
    matches: Matches
    inliers: Array
    errors: Array
    local_affines: Array
    log10_false_alarms: float

    @property
    def related(self) -> bool:
        """Whether more matches agree than chance explains."""
        return self.matrix is not None

    def __bool__(self) -> bool:
        return self.related


def verify(
    a: Features,
    b: Features,
    matches: MatchesLike,
    model: str = "homography",
    *,
    threshold: float | None = None,
    seed: int = 0,
) -> Verification:
    """Fit a model to the matches with OpenCV's MAGSAC++, and test it against chance.

    Some model fits a few of any matches. So the images count as related only if random matches
    between the same points would rarely agree as well (Moisan and Stival 2004).

    Args:
        a, b: The features that were matched.
        matches: From `match(a, b)`.
        model: "homography" for a plane or a turning camera, "affine" for a distant plane, or
            "fundamental" for any rigid scene.
        threshold: The largest error of an agreeing match, in pixels of `b`. By default 3, and
            2 from the epipolar line.
        seed: For the estimator's sampling. One seed always gives the same result.
    """
    sample_size, threshold = model_settings(model, threshold)
    require_count("seed", seed, least=0)
    matches = as_matches(matches, len(a), len(b))
    first, second = _matched_frames(a, b, matches.pairs)
    starts, ends = first[:, :, 2], second[:, :, 2]
    matrix = None
    if len(matches) > sample_size:
        maps = local_affines(a, b, matches)[:, :, :2]
        found = estimate(model, starts, ends, maps, threshold=threshold, seed=seed)
        matrix = None if found is None else found.matrix

    errors, false_alarms = np.full(len(matches), np.inf), math.inf
    if matrix is not None:
        errors = model_errors(model, matrix, starts, ends)
        agreeing = errors <= threshold
        places = _distinct_places(starts[agreeing], ends[agreeing], 2 * threshold)
        trials = len(matches) - int(agreeing.sum()) + places
        chance = _chance(model, matrix, starts, ends, threshold)
        false_alarms = _log10_false_alarms(trials, places, sample_size, chance)
    related = false_alarms < math.log10(_MOST_FALSE_ALARMS)
    inliers = (errors <= threshold) & related
    kept = Matches(matches.pairs[inliers], matches.distances[inliers])
    return Verification(
        model,
        matrix if related else None,
        kept,
        inliers,
        errors[inliers],
        local_affines(a, b, kept),
        false_alarms,
    )


def model_settings(model: str, threshold: float | None) -> tuple[int, float]:
    """Check a model's name and threshold. Returns its sample size, and the threshold to use."""
    sample_size, default = look_up("model", model, MODELS)
    threshold = default if threshold is None else threshold
    require_range("threshold", threshold, 0.01, 1000)
    return sample_size, float(threshold)


def local_affines(a: Features, b: Features, matches: Matches) -> Array:
    """(k, 2, 3): for each match the map [M | t] with x_b = M · x_a + t near its regions.

    It takes the frame in `a` onto the frame in `b`, so its rotation needs oriented frames.
    """
    first, second = _matched_frames(a, b, matches.pairs)
    linear = second[:, :, :2] @ np.linalg.inv(first[:, :, :2])
    return np.concatenate([linear, second[:, :, 2:] - linear @ first[:, :, 2:]], axis=2)


def _matched_frames(a: Features, b: Features, pairs: Array) -> tuple[Array, Array]:
    require(
        ((pairs >= 0) & (pairs < (len(a), len(b)))).all(),
        "the matches do not belong to these features",
    )
    return a.frames[pairs[:, 0]], b.frames[pairs[:, 1]]


def _distinct_places(starts: Array, ends: Array, spacing: float) -> int:
    """How many grid cells hold a match. One spot found at several scales is one witness."""
    return min(len(np.unique(points // spacing, axis=0)) for points in (starts, ends))


def _chance(model: str, matrix: Array, starts: Array, ends: Array, threshold: float) -> float:
    """How often a wrong match would agree with the model."""
    width, height = np.maximum(np.ptp(ends, axis=0), threshold)
    reach = 2 * math.hypot(width, height) if model == "fundamental" else math.pi * threshold
    if_even = threshold * reach / (width * height)
    # Points crowd, and a model can aim at a crowd. Pairing them up wrongly measures that.
    random = np.random.default_rng(0)
    rows = random.integers(len(starts), size=_WRONG_PAIRINGS)
    others = (rows + random.integers(1, len(starts), size=_WRONG_PAIRINGS)) % len(starts)
    measured = np.mean(model_errors(model, matrix, starts[rows], ends[others]) <= threshold)
    return min(max(if_even, float(measured)), 1.0)


def _log10_false_alarms(count: int, agreeing: int, sample_size: int, chance: float) -> float:
    """(n − s) · C(n, k) · C(k, s) · chance^(k − s), for k of n matches and samples of s."""
    if agreeing <= sample_size:
        return math.inf
    outside, beyond = count - agreeing, agreeing - sample_size
    choices = math.lgamma(count + 1) - sum(
        math.lgamma(part + 1) for part in (outside, beyond, sample_size)
    )
    return (math.log(count - sample_size) + choices + beyond * math.log(chance)) / math.log(10)

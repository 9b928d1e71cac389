"""Align a window of one image with another image, by inverse-compositional Lucas–Kanade.

T is the window of `a`, and I the window of `b` under the current affine map. A small affine
warp p of T, a gain g and an offset o should explain I:

    I ≈ g · (T + J · p) + o,   J = [Tx, Ty, u·Tx, v·Tx, u·Ty, v·Ty] at the sample (u, v).

That is linear in (g · p, g, o), and its normal matrix depends on T alone, so it is inverted once
for each window (Baker and Matthews 2004). Each step then undoes the warp p in the frame of `b`.
The gain may be negative, as it is between some sensors.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, load, splat, store, total
from covaria.imaging.gradients import gaussian_window, gradient
from covaria.imaging.patch_plans import Affine
from covaria.imaging.patches import Sampler, sample_patch, scaled_frame
from covaria.imaging.scale_space import ScaleSpace

SIZE = 16
"""The side of a window, in samples. The outermost only serve the gradients."""

_WINDOW_SIGMA = 4.0
_FIRST, _END = SIZE, SIZE * (SIZE - 1)  # the samples that have a row above and below
_TERMS = 8
_GAIN, _OFFSET = 6, 7  # the terms after the six of the warp
_MOST_STEPS = 8
_SETTLED = 0.02  # in samples: a smaller shift ends the iteration
_FARTHEST_SHIFT = 3.0  # in samples: beyond that, the window has slid to something else
_LARGEST_DEFORMATION = 0.5  # of one step, as a Frobenius norm
# Damps the four linear terms, which an edge or a round blob leaves open. In samples².
_DAMPING = 0.3
# No window is taken to match better than this share of its variance: resampling leaves as much.
_LEAST_MISFIT = 0.002

ALIGNED = np.dtype(
    [
        ("frame", np.float64, (2, 3)),  # the window in b
        ("correlation", np.float64),  # 0 where the alignment failed
        ("variance", np.float64),  # of its centre, in pixels² of b, summed over x and y
    ]
)


class _Workspace(NamedTuple):
    """The samplers, the constant tables and the scratch space of one thread."""

    in_a: Sampler
    in_b: Sampler
    weights: Array  # (SIZE, SIZE), with a sum of 1
    grid: Array  # (2, SIZE²): u and v
    patch: Array
    terms: Array  # (_TERMS, SIZE²): the columns J, T and 1
    inverse: Array  # of the normal matrix
    moments: Array  # the weighted products of I with each term
    solution: Array


def align_windows(
    space_a: ScaleSpace, space_b: ScaleSpace, frames_a: Array, frames_b: Array
) -> Array:
    """Find where windows of `a` lie in `b`, starting from where they are thought to lie.

    Args:
        space_a, space_b: The two images.
        frames_a, frames_b: (n, 2, 3) each, whose columns are the steps from sample to sample.

    Returns:
        (n,) `ALIGNED` records.
    """
    aligned = np.zeros(len(frames_a), ALIGNED)
    aligned["frame"], aligned["variance"] = frames_b, np.inf
    weights = gaussian_window(SIZE, _WINDOW_SIGMA)
    v, u = np.indices((SIZE, SIZE), np.float32).reshape(2, -1) - (SIZE - 1) / 2
    work = _Workspace(
        Sampler.of(space_a, SIZE),
        Sampler.of(space_b, SIZE),
        weights / weights.sum(),
        np.array([u, v]),
        np.empty((SIZE, SIZE), np.float32),
        np.ones((_TERMS, SIZE**2), np.float32),
        np.empty((_TERMS, _TERMS)),
        np.empty(_TERMS),
        np.empty(_TERMS),
    )
    _align_all(work, np.array(frames_a, np.float64, order="C"), aligned)
    return aligned


@kernel
def _align_all(work: _Workspace, frames_a: Array, aligned: Array) -> None:
    for index in range(len(aligned)):
        template_variance = _prepare_template(work, scaled_frame(frames_a[index], 1.0))
        if not template_variance > 0:
            continue
        result = aligned[index]
        frame, correlation = _iterate(work, scaled_frame(result["frame"], 1.0), template_variance)
        if not abs(correlation) > 0:
            continue
        for element in range(6):
            result["frame"][element // 3, element % 3] = frame[element]
        result["correlation"] = correlation
        # Least squares: the shift's covariance is the misfit times its block of the inverse.
        # The weights sum to 1, so it remains to divide by the number of independent samples.
        misfit = (1 / correlation**2 - 1 + _LEAST_MISFIT) * template_variance
        a, b, _, c, d, _ = frame
        spread = (a * a + c * c) * work.inverse[0, 0] + (b * b + d * d) * work.inverse[1, 1]
        spread += 2 * (a * b + c * d) * work.inverse[0, 1]
        result["variance"] = misfit * spread / _WINDOW_SIGMA**2


@subroutine
def _prepare_template(work: _Workspace, window: Affine) -> float:
    """Fill the terms and invert their normal matrix. Returns T's variance, or 0 if it is flat."""
    patch, terms, normal, area = work.patch, work.terms, work.inverse, SIZE * SIZE
    sample_patch(work.in_a, window, patch)
    mean = _weighted_product(work.weights, patch, terms[_OFFSET])
    for at in range(_FIRST, _END, LANES):
        twice_x, twice_y = gradient(patch, at, SIZE)
        x, y = 0.5 * twice_x, 0.5 * twice_y
        u, v = load(work.grid, at), load(work.grid, area + at)
        store(terms, at, x)
        store(terms, area + at, y)
        store(terms, 2 * area + at, u * x)
        store(terms, 3 * area + at, v * x)
        store(terms, 4 * area + at, u * y)
        store(terms, 5 * area + at, v * y)
        store(terms, _GAIN * area + at, load(patch, at) - mean)
    for row in range(_TERMS):
        _products(work, terms[row], normal[row])
    variance, gradient_energy = normal[_GAIN, _GAIN], normal[0, 0] + normal[1, 1]
    for term in range(2, _GAIN):
        normal[term, term] += _DAMPING * gradient_energy
    return variance if _invert_in_place(normal) else 0.0


@subroutine
def _iterate(work: _Workspace, frame: Affine, template_variance: float) -> tuple[Affine, float]:
    """The window's frame in `b`, and the signed correlation there, or 0 for a failure."""
    moments, solution = work.moments, work.solution
    moved_u = moved_v = correlation = 0.0
    for _ in range(_MOST_STEPS):
        sample_patch(work.in_b, frame, work.patch)
        # Without its mean, float32 sums keep their digits in a bright, faint window.
        mean = _weighted_product(work.weights, work.patch, work.terms[_OFFSET])
        for at in range(_FIRST, _END, LANES):
            store(work.patch, at, load(work.patch, at) - mean)
        _products(work, work.patch, moments)
        variance = _weighted_product(work.weights, work.patch, work.patch)
        correlation = moments[_GAIN] / math.sqrt(variance * template_variance)
        for row in range(_TERMS):
            solution[row] = 0.0
            for column in range(_TERMS):
                solution[row] += work.inverse[row, column] * moments[column]
        gain = solution[_GAIN]
        u, v = solution[0] / gain, solution[1] / gain
        a, b, c, d = solution[2] / gain, solution[3] / gain, solution[4] / gain, solution[5] / gain
        moved_u, moved_v = moved_u + u, moved_v + v
        is_near = moved_u**2 + moved_v**2 < _FARTHEST_SHIFT**2
        if not (is_near and a * a + b * b + c * c + d * d < _LARGEST_DEFORMATION**2):
            return frame, 0.0
        frame = _compose(frame, _invert((1 + a, b, u, c, 1 + d, v)))
        if u * u + v * v < _SETTLED**2:
            break
    return frame, min(max(correlation, -1.0), 1.0)


@subroutine
def _products(work: _Workspace, image: Array, products: Array) -> None:
    """The weighted sum of an image times each term. The eight sums stay in registers."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
    terms, area = work.terms, SIZE * SIZE
    for at in range(_FIRST, _END, LANES):
        weighted = load(work.weights, at) * load(image, at)
        s0 += weighted * load(terms, at)
        s1 += weighted * load(terms, area + at)
        s2 += weighted * load(terms, 2 * area + at)
        s3 += weighted * load(terms, 3 * area + at)
        s4 += weighted * load(terms, 4 * area + at)
        s5 += weighted * load(terms, 5 * area + at)
        s6 += weighted * load(terms, _GAIN * area + at)
        s7 += weighted
    products[0], products[1], products[2], products[3] = total(s0), total(s1), total(s2), total(s3)
    products[4], products[5], products[6], products[7] = total(s4), total(s5), total(s6), total(s7)


@inline
def _weighted_product(weights: Array, first: Array, second: Array) -> float:
    sums = splat(0.0)
    for at in range(_FIRST, _END, LANES):
        sums += load(weights, at) * load(first, at) * load(second, at)
    return total(sums)


@inline
def _invert_in_place(matrix: Array) -> bool:
    """Gauss–Jordan elimination. A positive definite matrix needs no pivoting; others give False."""
    for pivot in range(_TERMS):
        if not matrix[pivot, pivot] > 1e-12:
            return False
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(_TERMS):
            matrix[pivot, column] *= scale
        for row in range(_TERMS):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(_TERMS):
                    matrix[row, column] -= factor * matrix[pivot, column]
    return True


@inline
def _compose(outer: Affine, inner: Affine) -> Affine:
    a, b, x, c, d, y = outer
    e, f, u, g, h, v = inner
    top = a * e + b * g, a * f + b * h, a * u + b * v + x
    return top[0], top[1], top[2], c * e + d * g, c * f + d * h, c * u + d * v + y


@inline
def _invert(frame: Affine) -> Affine:
    a, b, x, c, d, y = frame
    scale = 1 / (a * d - b * c)
    e, f, g, h = d * scale, -b * scale, -c * scale, a * scale
    return e, f, -(e * x + f * y), g, h, -(g * x + h * y)

"""Lucas–Kanade refinement in two steps, of which each needs only one image in memory."""

import numpy as np

from covaria.arrays import Array
from covaria.imaging.levels import Level, LevelPlan, Levels
from covaria.imaging.patches import PATCH_BLUR, sample_patches
from covaria.matching.local.alignment import SIZE, align_windows

TEMPLATE = np.dtype((np.int8, (2, SIZE, SIZE)))
"""The pixels of a window and of a wider one, each stretched to the range of a byte."""

_FINE, _WIDE = range(2)
_WIDENING = np.array([2.5, 2.5, 1.0])  # of a frame's columns
_LEAST_CORRELATION = 0.82
_BYTE_RANGE = 254


def cut_templates(space: Levels, windows: Array) -> Array:
    """Return a `TEMPLATE` for each of (n, 2, 3) windows, whose columns are the sampling steps."""
    order, back = _top_to_bottom(windows)
    both = np.stack([windows[order], windows[order] * _WIDENING], axis=1).reshape(-1, 2, 3)
    patches = sample_patches(space, both, SIZE, magnification=SIZE / 2)
    patches = patches.reshape(-1, SIZE * SIZE)
    lowest, highest = patches.min(axis=1, keepdims=True), patches.max(axis=1, keepdims=True)
    patches -= (lowest + highest) / 2
    patches *= _BYTE_RANGE / np.maximum(highest - lowest, 1e-6)
    return patches.round(out=patches).astype(TEMPLATE.base).reshape(-1, *TEMPLATE.shape)[back]


def align_templates(templates: Array, space: Levels, windows: Array) -> Array:
    """Return `ALIGNED` records: where each template lies in an image, from a rough window.

    Where the fine window starts too far off, the wide one brings it closer for a second try.
    """
    order, back = _top_to_bottom(windows)
    templates, windows = templates[order], windows[order]
    aligned = _align(templates[:, _FINE], space, windows)
    rows = np.flatnonzero(~is_aligned(aligned))
    wide = _align(templates[rows, _WIDE], space, windows[rows] * _WIDENING)
    rows, closer = rows[is_aligned(wide)], wide["frame"][is_aligned(wide)] / _WIDENING
    aligned[rows] = _align(templates[rows, _FINE], space, closer)
    return aligned[back]


def is_aligned(aligned: Array) -> Array:
    """Return for each `ALIGNED` record whether its pixels came to agree."""
    return aligned["correlation"] >= _LEAST_CORRELATION


def _top_to_bottom(windows: Array) -> tuple[Array, Array]:
    """An order in which neighbours share the processor's cached pixels, and the way back."""
    order = np.argsort(windows[:, 1, 2])
    return order, np.argsort(order)


def _align(patches: Array, space: Levels, windows: Array) -> Array:
    # Stacked, the patches are an image that the sampler reads as it is, being blurred enough.
    count = len(patches)
    stack = Levels(LevelPlan([Level(SIZE, SIZE * max(count, 1), 1.0, PATCH_BLUR)]))
    stack.view(0)[: SIZE * count].reshape(patches.shape)[:] = patches
    in_stack = np.tile([[1, 0, (SIZE - 1) / 2], [0, 1, (SIZE - 1) / 2]], (count, 1, 1))
    in_stack[:, 1, 2] += SIZE * np.arange(count)
    return align_windows(stack, space, in_stack, windows)  # type: ignore[arg-type]

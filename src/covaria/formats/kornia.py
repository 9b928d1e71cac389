"""kornia's local affine frames (LAFs).

A LAF has Covaria's axes and pixel origin, but it spans the whole patch that is described,
where a frame spans the detected region.
"""

from typing import Any

import numpy as np

from covaria.arrays import Array, to_numpy
from covaria.errors import require, require_range
from covaria.features import Features
from covaria.runtime.extras import import_extra


def to_lafs(features: Features, *, magnification: float = 3.0) -> Any:
    """Return a (1, n, 2, 3) float32 tensor, from which kornia samples Covaria's patches.

    `magnification` is the patch's reach in radii of the region, as for a `Descriptor`.
    """
    lafs = features.frames * _enlargement(magnification)
    return import_extra("torch", "kornia").from_numpy(lafs.astype(np.float32))[None]


def from_lafs(
    lafs: Any,
    image_size: tuple[int, int] | None = None,
    *,
    response: Any = None,
    descriptors: Any = None,
    magnification: float = 3.0,
) -> Features:
    """Return one image's LAFs as `Features`, without the zero rows with which kornia pads.

    Args:
        lafs: (1, n, 2, 3) or (n, 2, 3) in pixels, as a tensor or an array.
        image_size: (width, height).
        response: n values.
        descriptors: (1, n, d) or (n, d).
        magnification: As for `to_lafs`.
    """
    frames = to_numpy(lafs)
    require(
        frames.shape[-2:] == (2, 3) and frames.shape[:-3] in [(), (1,)],
        f"the LAFs of one image must be (1, n, 2, 3) or (n, 2, 3), not {frames.shape}",
    )
    frames = frames.reshape(-1, 2, 3) / _enlargement(magnification)
    real = frames[:, :, :2].any(axis=(1, 2))
    strengths = np.zeros(len(frames)) if response is None else to_numpy(response).ravel()
    require(len(strengths) == len(frames), "response must hold one value for each LAF")
    if descriptors is not None:
        descriptors = to_numpy(descriptors)
        descriptors = descriptors.reshape(-1, descriptors.shape[-1])
        require(len(descriptors) == len(frames), "descriptors must hold one row for each LAF")
        descriptors = descriptors[real]
    return Features(frames[real], strengths[real], image_size, descriptors)


def _enlargement(magnification: float) -> Array:
    require_range("magnification", magnification, 0.01, 100)
    return np.array([magnification, magnification, 1.0])

"""kornia's local affine frames (LAFs).

A LAF has Covaria's axes and pixel origin, but it spans the whole patch that is described,
where a frame spans the detected region.
"""

from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import require, require_range
from covaria.features import Features
from covaria.runtime.extras import import_extra


def to_lafs(features: Features, *, magnification: float = 3.0) -> Any:
    """A (1, n, 2, 3) float32 tensor, from which kornia samples the patches that Covaria does.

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
    """One image's LAFs as `Features`, without the all-zero rows with which kornia pads.

    Args:
        lafs: (1, n, 2, 3) or (n, 2, 3) in pixels, as a tensor or an array.
        image_size: (width, height).
        response: n values.
        descriptors: (1, n, d) or (n, d).
        magnification: As for `to_lafs`.
    """
    frames = _array(lafs)
    require(
        frames.shape[-2:] == (2, 3) and frames.shape[:-3] in [(), (1,)],
        f"the LAFs of one image must be (1, n, 2, 3) or (n, 2, 3), not {frames.shape}",
    )
    frames = frames.reshape(-1, 2, 3) / _enlargement(magnification)
    real = frames[:, :, :2].any(axis=(1, 2))
    strengths = np.zeros(len(frames)) if response is None else _array(response).ravel()
    require(len(strengths) == len(frames), "response must hold one value for each LAF")
    if descriptors is not None:
        descriptors = _array(descriptors)
        descriptors = descriptors.reshape(-1, descriptors.shape[-1])
        require(len(descriptors) == len(frames), "descriptors must hold one row for each LAF")
        descriptors = descriptors[real]
    return Features(frames[real], strengths[real], image_size, descriptors)


def _enlargement(magnification: float) -> Array:
    require_range("magnification", magnification, 0.01, 100)
    return np.array([magnification, magnification, 1.0])


def _array(values: Any) -> Array:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)

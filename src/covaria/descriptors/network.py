"""A PyTorch module as a descriptor."""

import copy
import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.base import PatchFunction


def patch_network(
    module: Any, *, patch_size: int | None = None, magnification: float = 3.0
) -> PatchFunction:
    """Describe with a module from (n, 1, s, s) patches to (n, d), such as kornia's HardNet.

    A copy of the module runs, in evaluation mode, on the device of its weights. Each patch is
    stretched to 0..1.

    Args:
        module: A `torch.nn.Module`.
        patch_size: s. By default the module's own `patch_size`, or else 32.
        magnification: How far the patch reaches from the centre, in radii of the region.

    Returns:
        A descriptor for `describe` or `extract`.
    """
    return PatchFunction(
        _Network(copy.deepcopy(module).eval()),
        patch_size=getattr(module, "patch_size", 32) if patch_size is None else patch_size,
        name=type(module).__name__,
        magnification=magnification,
    )


@dataclass(frozen=True)
class _Network:
    module: Any

    @cached_property
    def weights_digest(self) -> str:
        digest = hashlib.sha256()
        for tensor in self.module.state_dict().values():
            digest.update(tensor.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()[:8]

    def __call__(self, patches: Array) -> Array:
        import torch

        pixels = patches - patches.min(axis=(1, 2), keepdims=True)
        pixels /= np.maximum(pixels.max(axis=(1, 2), keepdims=True), 1e-6)
        batch = torch.from_numpy(pixels[:, None])
        with torch.inference_mode():
            weights = next(self.module.parameters(), batch)
            return self.module(batch.to(weights)).flatten(1).float().cpu().numpy()

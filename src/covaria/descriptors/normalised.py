"""The 41 × 41 patch of Mikolajczyk and Schmid, normalised for affine changes of brightness."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.descriptors.base import Descriptor, PatchBlock
from covaria.errors import require

SIZE = 41
RADIUS = 20

Y, X = np.indices((SIZE, SIZE)) - float(RADIUS)
"""Each sample's offset from the centre."""

DISTANCE = np.hypot(X, Y)

DISC = np.clip(RADIUS - DISTANCE, 0, 1)
"""The weights of the measurement region. Its soft rim keeps it round, and off the border."""

_WINDOW_VARIANCE = 180
WINDOW = np.exp(-(DISTANCE**2) / (2 * _WINDOW_VARIANCE))
"""The weights of gradients: a Gaussian of 13.4 samples."""

_MEAN_WEIGHTS = (DISC / DISC.sum()).astype(np.float32).ravel()
# Patches come from an image of deviation 1, whose scale space is rounded to 7 digits.
_FLAT_DEVIATION = 1e-5


@dataclass(frozen=True, kw_only=True)
class NormalisedDescriptor(Descriptor):
    """A descriptor of the 41 × 41 patch with mean 0 and deviation 1 in its disc."""

    patch_size: ClassVar[int] = SIZE

    @abstractmethod
    def of_normalised(self, patches: Array) -> Array:
        """(n, d) float32 descriptors. A patch of zeros must give a row of zeros."""

    def of_patches(self, patches: Array) -> Array:
        require(patches.shape[1:] == (SIZE, SIZE), f"{self.name} needs {SIZE} × {SIZE} patches")
        return self.of_normalised(normalise(np.array(patches, np.float32, order="C")))

    def of_block(self, block: PatchBlock) -> Array:
        return self.of_normalised(block.patches(SIZE, self.magnification, normalise))


def normalise(patches: Array) -> Array:
    """Normalise (n, 41, 41) float32 patches in place. A flat one becomes zeros."""
    _normalise(as_rows(patches))
    return patches


def as_rows(arrays: Array) -> Array:
    """Flatten each of n arrays, also where n is 0."""
    return arrays.reshape(len(arrays), math.prod(arrays.shape[1:]))


@kernel
def _normalise(patches: Array) -> None:
    for index in range(len(patches)):
        patch = patches[index]
        mean = variance = np.float32(0)
        for at in range(SIZE * SIZE):
            mean += _MEAN_WEIGHTS[at] * patch[at]
        for at in range(SIZE * SIZE):
            variance += _MEAN_WEIGHTS[at] * (patch[at] - mean) * (patch[at] - mean)
        deviation = math.sqrt(variance)
        has_contrast = deviation > _FLAT_DEVIATION * (1 + abs(mean))
        gain = np.float32(1 / deviation if has_contrast else 0)
        for at in range(SIZE * SIZE):
            patch[at] = (patch[at] - mean) * gain

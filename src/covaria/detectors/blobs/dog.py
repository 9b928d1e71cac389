"""The difference of Gaussians (Lowe 2004)."""

import math
from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.detectors.blobs.laplacian import LaplacianDetector
from covaria.detectors.extrema import octave_peaks, scan_source
from covaria.imaging.filters import blur_flat
from covaria.imaging.scale_space import LEVELS_PER_OCTAVE, OCTAVE_SIGMAS, SCALE_STEP, Octaves

# L(kσ) − L(σ) is ln k times the Laplacian at the scale between them, √k σ.
_GAIN = 1 / math.log(SCALE_STEP)
_LAST_BLUR = OCTAVE_SIGMAS[-1] * math.sqrt(SCALE_STEP**2 - 1)


@dataclass(frozen=True, kw_only=True)
class DifferenceOfGaussians(LaplacianDetector):
    """Extrema of the difference of neighbouring levels, scaled to approximate σ²∇²L."""

    def peaks(self, octaves: Octaves) -> Array:
        differences = octaves.spare()
        for first in octaves.firsts:
            last = first + LEVELS_PER_OCTAVE - 1
            start = octaves.levels[last]["start"]
            # The last difference needs one more level, which it then replaces.
            blur_flat(
                octaves.pixels[start:], differences[start:], octaves.view(last).shape, _LAST_BLUR
            )
            for index in range(first, last + 1):
                target = octaves.view(index, differences)
                coarser = target if index == last else octaves.view(index + 1)
                np.abs(np.subtract(coarser, octaves.view(index), out=target), out=target)
        peaks = octave_peaks(
            octaves,
            scan_source,
            self.threshold / _GAIN,
            source=differences,
            edge_ratio=self.edge_ratio,
        )
        return peaks * [1, 1, math.sqrt(SCALE_STEP), _GAIN, 1]

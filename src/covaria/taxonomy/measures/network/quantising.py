"""Linear layers at 8 bits, with little loss and no overflow on any processor."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array

_LARGEST_WEIGHT = 127


class Quantised(NamedTuple):
    """A matrix as `integers * scales`: (inputs, outputs) int8, and (outputs,)."""

    integers: Array
    scales: Array


def quantised(matrix: Array) -> Quantised:
    """Round an (inputs, outputs) matrix to bytes, with one scale for each output.

    Without VNNI, x86 adds the products of inputs 2k and 2k + 1 in 16 bits, and clips the sum.
    Inputs lie in 0..255 and 255 · 128 < 2¹⁵, so nothing is clipped if the two weights, and their
    sum, are each at most 128 in size. Scaling them to 127 leaves 1 for rounding both.
    """
    matrix = matrix.astype(np.float32)
    pair_sums = matrix[:-1:2] + matrix[1::2]
    largest = np.maximum(np.abs(matrix).max(axis=0), np.abs(pair_sums).max(axis=0, initial=0))
    scales = np.where(largest > 0, largest / _LARGEST_WEIGHT, 1)
    return Quantised(np.rint(matrix / scales).astype(np.int8), scales)


def mixing_rotation(width: int) -> Array:
    """An orthogonal (width, width) matrix R that spreads each channel over all the others.

    A few of a transformer's channels are far larger than the rest, and would take up the whole
    range of a byte. R is a circular convolution whose spectrum has size 1 and random phases. The
    phase at frequency 0 is 0, so R keeps a vector's mean as well as its length, and therefore
    commutes with layer normalisation. (Ashkboos et al. 2024, QuaRot, use Hadamard matrices.)
    """
    phases = 2 * np.pi * np.random.default_rng(0).random(width // 2 + 1)
    phases[[0, -1]] = 0  # A real filter's spectrum is real at both ends.
    return np.fft.irfft(np.fft.rfft(np.eye(width)) * np.exp(1j * phases), width)

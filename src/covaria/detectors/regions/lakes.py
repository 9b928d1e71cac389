"""How deep water can stand on each pixel of an image whose border is a drain."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.regions.grey_levels import LEVELS

_SMALL = 2**17  # pixels. In a smaller image a second round costs more than it saves.
_WORD = np.dtype("<u8")
_BLOCK = _WORD.itemsize  # Bytes are transposed in squares of this side, one word a row.


def depth_bound(levels: Array) -> Array:
    """At least the depth of the water on each pixel. A closer bound only saves flooding."""
    height, width = levels.shape
    ground = np.zeros((height + -height % _BLOCK, width + -width % _BLOCK), np.uint8)
    ground[:height, :width] = levels
    # Whole rows drain at once, a vector at a time. So the columns are made rows in turn.
    turned = transposed_bytes(ground)
    surface, lowered = turned.copy(), np.empty(max(ground.shape), np.uint8)
    surface[: width - 1, : height - 1][1:, 1:] = LEVELS - 1
    _drain(turned, surface, lowered)
    for floor in (ground,) if levels.size < _SMALL else (ground, turned, ground):
        surface = transposed_bytes(surface)
        _drain(floor, surface, lowered)
    return surface[:height, :width] - levels


def transposed_bytes(image: Array) -> Array:
    """The transpose of a uint8 image whose sides are multiples of 8. NumPy's is much slower."""
    transposed = np.empty(image.shape[::-1], np.uint8)
    _transpose(image.view(_WORD), transposed.view(_WORD))
    return transposed


@kernel
def _drain(ground: Array, surface: Array, lowered: Array) -> None:
    """Let water run off upwards, then downwards, and one pixel sideways in each row."""
    for y in range(1, len(ground)):
        _drain_row(ground[y], surface[y], surface[y - 1], lowered)
    for y in range(len(ground) - 2, -1, -1):
        _drain_row(ground[y], surface[y], surface[y + 1], lowered)


@inline
def _drain_row(floor: Array, water: Array, drained: Array, lowered: Array) -> None:
    for x in range(len(water)):
        lowered[x] = max(floor[x], min(water[x], drained[x]))
    for x in range(len(water) - 2):
        water[x + 1] = max(floor[x + 1], min(lowered[x], lowered[x + 1], lowered[x + 2]))


@kernel
def _transpose(source: Array, target: Array) -> None:
    for block_row in range(target.shape[1]):
        rows = source[block_row * _BLOCK :]
        for at in range(source.shape[1]):
            # Swap the two off-diagonal quarters of the square, then of each quarter, and so on.
            a, e = _swap(rows[0, at], rows[4, at], 32, 0x00000000FFFFFFFF)
            b, f = _swap(rows[1, at], rows[5, at], 32, 0x00000000FFFFFFFF)
            c, g = _swap(rows[2, at], rows[6, at], 32, 0x00000000FFFFFFFF)
            d, h = _swap(rows[3, at], rows[7, at], 32, 0x00000000FFFFFFFF)
            columns = target[at * _BLOCK :]
            _finish_four(a, b, c, d, columns, block_row)
            _finish_four(e, f, g, h, columns[4:], block_row)


@inline
def _finish_four(
    a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64, target: Array, at: int
) -> None:
    a, c = _swap(a, c, 16, 0x0000FFFF0000FFFF)
    b, d = _swap(b, d, 16, 0x0000FFFF0000FFFF)
    target[0, at], target[1, at] = _swap(a, b, 8, 0x00FF00FF00FF00FF)
    target[2, at], target[3, at] = _swap(c, d, 8, 0x00FF00FF00FF00FF)


@inline
def _swap(upper: np.uint64, lower: np.uint64, shift: int, mask: int) -> tuple[np.uint64, np.uint64]:
    """Exchange the masked bytes of the lower row with those `shift` bits on in the upper row."""
    differing = ((upper >> np.uint64(shift)) ^ lower) & np.uint64(mask)
    return upper ^ (differing << np.uint64(shift)), lower ^ differing

"""Harris's measure of the second moment matrix M of an image's gradients.

Each row's products are blurred along it into a ring of rows. Sums down that ring then give M.
"""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, Vector, aligned_zeros, load, splat, store
from covaria.imaging.filters import BLOCK, blur_along, gaussian_taps, row_buffers

CENTRAL_DIFFERENCE = (0.5, 0.0)
_PRODUCTS = 3


class Cornerness(NamedTuple):
    """gain · (det M − α (tr M)²), where M holds Lx², LxLy and Ly² under a Gaussian window.

    Attributes:
        mask: With (p, q) the derivative is [−q −p 0 p q]. It is zero where that leaves the image.
        stride: Take products on every so many rows only, starting with `first_row`. With 2, a
            smooth image loses little, and the work is halved.
    """

    window: float
    alpha: float
    gain: float = 1.0
    mask: tuple[float, float] = CENTRAL_DIFFERENCE
    stride: int = 1
    first_row: int = 0

    def of(self, image: Array) -> Array:
        """The measure at each pixel of a (height, width) image."""
        measure = np.empty(image.size + BLOCK, np.float32)
        self.write(image, measure)
        return measure[: image.size].reshape(image.shape)

    def write(self, image: Array, measure: Array, traces: Array | None = None) -> None:
        """Write the measure, and tr M, to flat float32 arrays with `BLOCK` spare elements."""
        taps, width = gaussian_taps(self.window), image.shape[1]
        slots = 2 * len(taps) // self.stride
        padded_width = width + -width % BLOCK + LANES
        buffers = _Buffers(
            products=row_buffers(_PRODUCTS, width, len(taps)),
            ring=aligned_zeros((slots, _PRODUCTS, padded_width), np.float32),
            weights=np.empty((slots, 2), np.float32),
        )
        factors = _Factors(*np.array([*self.mask, self.alpha, self.gain], np.float32))
        image = np.require(image, np.float32, ["C", "W"])
        _measure(image, factors, self.first_row, self.stride, taps, buffers, measure, traces)


class _Factors(NamedTuple):
    near: np.float32  # the mask's p
    far: np.float32  # and its q
    alpha: np.float32
    gain: np.float32


class _Buffers(NamedTuple):
    products: Array  # (3, padded width): one row's Lx², LxLy and Ly²
    ring: Array  # (slots, 3, padded width): the latest rows of those, blurred along the row
    weights: Array  # (slots, 2): each slot's weight in the two rows that are being summed


@kernel
def _measure(
    image: Array,
    factors: _Factors,
    first_row: int,
    stride: int,
    taps: Array,
    buffers: _Buffers,
    measure: Array,
    traces: Array | None,
) -> None:
    products, ring, weights = buffers
    height, width = image.shape
    radius, slots = len(taps) - 1, len(ring)
    reach = 2 if factors.far else 1  # of the derivative's mask
    # Sampled row k is the image's row first + k · stride, and lies in slot k mod slots.
    first = reach + (first_row - reach) % stride
    made = 0
    for y in range(0, height, 2):
        needed_end = min(y + 2 + radius, height - reach)
        while first + made * stride < needed_end:
            _multiply_gradients(image, first + made * stride, reach, factors, products, radius)
            for product in range(_PRODUCTS):
                blur_along(products[product], width, taps, ring[made % slots, product])
            made += 1
        for held in range(made - slots, made):
            for down in range(2):
                apart = abs(first + held * stride - (y + down))
                weights[held % slots, down] = taps[apart] * stride if apart <= radius else 0
        # From the right, so that what spills past the upper row is written over.
        for x in range((width - 1) // LANES * LANES, -1, -LANES):
            for down, (xx, xy, yy) in enumerate(_sum_down(ring, weights, x)):
                if y + down < height:
                    at = (y + down) * width + x
                    determinant, trace = xx * yy - xy * xy, xx + yy
                    store(measure, at, factors.gain * (determinant - factors.alpha * trace * trace))
                    if traces is not None:
                        store(traces, at, trace)


@inline
def _multiply_gradients(
    image: Array, y: int, reach: int, factors: _Factors, products: Array, margin: int
) -> None:
    near, far = factors.near, factors.far
    # Slices that one index serves let the loop vectorise.
    first = margin + reach
    xx, xy, yy = products[0, first:], products[1, first:], products[2, first:]
    left, right = image[y, reach - 1 :], image[y, reach + 1 :]
    far_left, far_right = image[y], image[y, 2 * reach :]
    up, down = image[y - 1, reach:], image[y + 1, reach:]
    far_up, far_down = image[y - reach, reach:], image[y + reach, reach:]
    for x in range(image.shape[1] - 2 * reach):
        along = near * (right[x] - left[x]) + far * (far_right[x] - far_left[x])
        across = near * (down[x] - up[x]) + far * (far_down[x] - far_up[x])
        xx[x], xy[x], yy[x] = along * along, along * across, across * across


@inline
def _sum_down(ring: Array, weights: Array, x: int) -> tuple[Vector, Vector]:
    """M in two neighbouring rows, which share their loads."""
    xx = xy = yy = next_xx = next_xy = next_yy = splat(0.0)
    for slot in range(len(ring)):
        weight, next_weight = weights[slot, 0], weights[slot, 1]
        products = ring[slot]
        row_xx, row_xy, row_yy = load(products[0], x), load(products[1], x), load(products[2], x)
        xx += weight * row_xx
        xy += weight * row_xy
        yy += weight * row_yy
        next_xx += next_weight * row_xx
        next_xy += next_weight * row_xy
        next_yy += next_weight * row_yy
    return (xx, xy, yy), (next_xx, next_xy, next_yy)

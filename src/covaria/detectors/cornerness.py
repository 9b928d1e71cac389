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
        _measure(
            np.require(image, np.float32, ["C", "W"]),
            np.array([*self.mask, self.alpha, self.gain], np.float32),
            (self.first_row, self.stride),
            taps,
            row_buffers(3, width, len(taps)),
            aligned_zeros((slots, 3, width + -width % BLOCK + LANES), np.float32),
            np.empty((slots, 2), np.float32),
            measure,
            traces,
        )


@kernel
def _measure(
    image: Array,
    factors: Array,
    sampled: tuple[int, int],
    taps: Array,
    products: Array,
    ring: Array,
    weights: Array,
    measure: Array,
    traces: Array | None,
) -> None:
    near, far, alpha, gain = factors[0], factors[1], factors[2], factors[3]
    (height, width), radius, reach = image.shape, len(taps) - 1, 2 if far else 1
    first, stride = reach + (sampled[0] - reach) % sampled[1], sampled[1]
    made = 0  # Sampled row k is the image's row first + k · stride, and lies in slot k mod slots.
    for y in range(0, height, 2):
        while first + made * stride < min(y + radius + 2, height - reach):
            _multiply_gradients(image, first + made * stride, reach, near, far, products, radius)
            for plane in range(3):
                blur_along(products[plane], width, taps, ring[made % len(ring), plane], True)
            made += 1
        for held in range(made - len(ring), made):
            for down in range(2):
                apart = abs(first + held * stride - y - down)
                weights[held % len(ring), down] = taps[apart] * stride if apart <= radius else 0
        # From the right, so that what spills past the upper row is written over.
        for x in range((width - 1) // LANES * LANES, -1, -LANES):
            for down, (xx, xy, yy) in enumerate(_sum_down(ring, weights, x)):
                if y + down < height:
                    at, trace = (y + down) * width + x, xx + yy
                    store(measure, at, gain * (xx * yy - xy * xy - alpha * trace * trace))
                    if traces is not None:
                        store(traces, at, trace)


@inline
def _multiply_gradients(
    image: Array, y: int, reach: int, near: float, far: float, products: Array, margin: int
) -> None:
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
        planes, upper, lower = ring[slot], weights[slot, 0], weights[slot, 1]
        a, b, c = load(planes[0], x), load(planes[1], x), load(planes[2], x)
        xx, xy, yy = xx + upper * a, xy + upper * b, yy + upper * c
        next_xx, next_xy, next_yy = next_xx + lower * a, next_xy + lower * b, next_yy + lower * c
    return (xx, xy, yy), (next_xx, next_xy, next_yy)

"""The second moment matrix of an image's gradients, and Harris's measure on it."""

import numpy as np

from covaria.compiled.jit import kernel
from covaria.features import Array
from covaria.imaging.filters import BLOCK, blur_flat

CENTRAL_DIFFERENCE = (0.5, 0.0)


def second_moments(
    image: Array, window: float, mask: tuple[float, float] = CENTRAL_DIFFERENCE
) -> tuple[Array, Array, Array]:
    """Lx², LxLy and Ly² of a (height, width) float32 image, under a Gaussian window.

    With `mask` (p, q) the derivative is [−q −p 0 p q]. It is zero where that leaves the image.
    """
    # Each blur writes to the array that the one before has finished reading.
    planes = np.empty((4, image.size + BLOCK), np.float32)
    planes[:, image.size :] = 0
    image = np.require(image, np.float32, ["C", "W"])
    _multiply_gradients(image, np.float32(mask[0]), np.float32(mask[1]), planes)
    xx, xy, yy = (blur_flat(planes[k + 1], planes[k], image.shape, window) for k in range(3))
    return xx, xy, yy


def harris_measure(moments: tuple[Array, Array, Array], alpha: float, gain: float = 1.0) -> Array:
    """gain · (det M − α (tr M)²), written over the first of the `second_moments`."""
    xx, xy, yy = (moment.reshape(-1) for moment in moments)
    _harris(xx, xy, yy, np.float32(alpha), np.float32(gain))
    return moments[0]


@kernel
def _multiply_gradients(image: Array, near: np.float32, far: np.float32, planes: Array) -> None:
    height, width = image.shape
    reach = 2 if far else 1
    for y in range(height):
        xx, xy, yy = planes[1, y * width :], planes[2, y * width :], planes[3, y * width :]
        inner = reach <= y < height - reach and width > 2 * reach
        for x in range(reach if inner else width):
            xx[x] = xy[x] = yy[x] = xx[width - 1 - x] = xy[width - 1 - x] = yy[width - 1 - x] = 0
        if not inner:
            continue
        # Slices that one index serves let the loop vectorise.
        xx, xy, yy = xx[reach:], xy[reach:], yy[reach:]
        left, right = image[y, reach - 1 :], image[y, reach + 1 :]
        far_left, far_right = image[y], image[y, 2 * reach :]
        up, down = image[y - 1, reach:], image[y + 1, reach:]
        far_up, far_down = image[y - reach, reach:], image[y + reach, reach:]
        for x in range(width - 2 * reach):
            along = near * (right[x] - left[x]) + far * (far_right[x] - far_left[x])
            across = near * (down[x] - up[x]) + far * (far_down[x] - far_up[x])
            xx[x], xy[x], yy[x] = along * along, along * across, across * across


@kernel
def _harris(xx: Array, xy: Array, yy: Array, alpha: np.float32, gain: np.float32) -> None:
    for at in range(len(xx)):
        trace = xx[at] + yy[at]
        xx[at] = gain * (xx[at] * yy[at] - xy[at] * xy[at] - alpha * trace * trace)

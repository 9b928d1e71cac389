"""Images that the tests draw for themselves."""

import numpy as np
from scipy import ndimage


def texture(height=160, width=200, seed=0):
    """Random blobs of many sizes, float32 in 0..1."""
    random = np.random.default_rng(seed)
    layers = [
        ndimage.gaussian_filter(random.normal(size=(height, width)), s) * s for s in (2, 4, 8)
    ]
    image = sum(layers)
    return ((image - image.min()) / np.ptp(image)).astype(np.float32)


def blob(shape, centre, sigmas, angle=0.0):
    """A Gaussian of height 1. Its first σ lies along `angle`."""
    y, x = np.indices(shape)
    x, y = x - centre[0], y - centre[1]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return np.exp(-0.5 * ((along / sigmas[0]) ** 2 + (across / sigmas[1]) ** 2))


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def warped(image, linear):
    """The image under a linear map about its middle, and the map as [A | t]."""
    middle = (np.array(image.shape[::-1]) - 1) / 2
    inverse = np.linalg.inv(linear)
    offset = middle - inverse @ middle
    view = ndimage.affine_transform(image, inverse[::-1, ::-1], offset[::-1], mode="nearest")
    return view, np.column_stack([linear, middle - linear @ middle])

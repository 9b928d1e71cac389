"""Other libraries' detectors, each a function from a byte image to `Features`.

VLFeat is Debian's libvlfeat-dev. Harris-Laplace needs opencv-contrib-python-headless, which
clashes with plain OpenCV: install it with `pip install --no-deps --target contrib`, and run
with `PYTHONPATH=contrib`.
"""

import ctypes
import ctypes.util
from functools import cache

import cv2
import numpy as np

from covaria import Features
from covaria.detectors.regions.moments import equal_moment_frames
from covaria.features import RADIUS_PER_SIGMA, circular_frames

HESSIAN, HESSIAN_LAPLACE, HARRIS_LAPLACE = 2, 3, 4  # of VlCovDetMethod


class MissingPeerError(Exception):
    """The message names what to install."""


@cache
def _vlfeat():
    if not (name := ctypes.util.find_library("vl")):
        raise MissingPeerError("needs libvlfeat-dev")
    library = ctypes.CDLL(name)
    library.vl_covdet_new.restype = ctypes.c_void_p
    library.vl_covdet_get_num_features.restype = ctypes.c_size_t
    library.vl_covdet_get_features.restype = ctypes.POINTER(ctypes.c_float)
    return library


def vlfeat_affine(image, method, threshold=None):
    """Adapted regions of an image that is not doubled, by default at VLFeat's own threshold."""
    library, size = _vlfeat(), image.shape[::-1]
    pixels = image / np.float32(255)
    detector = ctypes.c_void_p(library.vl_covdet_new(method))
    library.vl_covdet_set_first_octave(detector, ctypes.c_int64(0))
    if threshold is not None:
        library.vl_covdet_set_peak_threshold(detector, ctypes.c_double(threshold))
    library.vl_covdet_put_image(detector, pixels.ctypes, *map(ctypes.c_size_t, size))
    library.vl_covdet_detect(detector)
    library.vl_covdet_extract_affine_shape(detector)
    count = library.vl_covdet_get_num_features(detector)
    # A row is x, y, a11, a12, a21, a22 in units of σ, the peak, and three other scores.
    rows = np.ctypeslib.as_array(library.vl_covdet_get_features(detector), (count, 10)).copy()
    library.vl_covdet_delete(detector)
    frames = rows[:, [[2, 3, 0], [4, 5, 1]]] * [RADIUS_PER_SIGMA, RADIUS_PER_SIGMA, 1]
    frames[:, :, 0] *= np.sign(np.linalg.det(frames[:, :, :2]))[:, None]
    return Features(frames, np.abs(rows[:, 6]), size)


def sift_keypoints(image, most=0):
    return cv2.SIFT.create(most).detectAndCompute(image, None)[0]


def mser_pixels(image):
    return cv2.MSER.create().detectRegions(image)[0]


def harris_laplace_keypoints(image):
    if not hasattr(cv2, "xfeatures2d"):
        raise MissingPeerError("needs OpenCV contrib")
    return cv2.xfeatures2d.HarrisLaplaceFeatureDetector.create().detect(image)


def opencv_harris_laplace(image):
    return _circles(image, harris_laplace_keypoints(image), 1 / 2)  # Its size is 6σ.


def opencv_dog(image):
    return _circles(image, cv2.SIFT.create().detect(image), 3 / 2)  # Its size is 2σ.


def _circles(image, keypoints, radius_per_size):
    # A place with several orientations counts once.
    rows = np.unique([(*point.pt, point.size, abs(point.response)) for point in keypoints], axis=0)
    frames = circular_frames(rows[:, :2], radius_per_size * rows[:, 2])
    return Features(frames, rows[:, 3], image.shape[::-1])


def opencv_mser(image):
    """Equal-moment ellipses. OpenCV gives no stability, so a budget takes a seeded sample."""
    regions = mser_pixels(image)
    spreads = [np.cov(pixels.T, bias=True) + np.eye(2) / 12 for pixels in regions]
    centres = [pixels.mean(axis=0) for pixels in regions]
    moments = np.hstack([centres, np.reshape(spreads, (-1, 4))[:, [0, 1, 3]]])
    response = np.random.default_rng(0).random(len(regions))
    return Features(equal_moment_frames(moments), response, image.shape[::-1])


def harris_peaks(image):
    """`cornerHarris` and the usual search. A box of 7 has the variance of our window."""
    response = cv2.cornerHarris(image, 7, 3, 0.06)
    return np.argwhere((response == cv2.dilate(response, None)) & (response > response.max() / 100))

"""OpenCV's detectors, of byte images: as it returns them, to be timed, and as `Features`."""

import cv2
import numpy as np

from benchmarks.settings import BenchmarkError
from covaria import Features
from covaria.detectors.regions.moments import equal_moment_frames
from covaria.features import circular_frames
from covaria.formats.opencv import from_keypoints


def rootsift(image, budget, precise_upscale=False):
    """With a threshold low enough to fill the budget.

    The precise upscale removes a shift of a quarter of a pixel, but finds fewer correct matches.
    """
    sift = cv2.SIFT.create(budget, contrastThreshold=0.005, enable_precise_upscale=precise_upscale)
    keypoints, values = sift.detectAndCompute(image, None)
    roots = np.sqrt(values / values.sum(axis=1, keepdims=True))
    return from_keypoints(keypoints, image.shape[::-1], roots)


def sift_places(image, precise_upscale):
    """Rows of x, y and σ. A place with several orientations counts once."""
    keypoints = cv2.SIFT.create(enable_precise_upscale=precise_upscale).detect(image)
    return np.unique([(*point.pt, point.size / 2) for point in keypoints], axis=0)


def sift_keypoints(image, most=0):
    return cv2.SIFT.create(most).detectAndCompute(image, None)[0]


def mser_pixels(image):
    return cv2.MSER.create().detectRegions(image)[0]


def harris_laplace_keypoints(image):
    if not hasattr(cv2, "xfeatures2d"):
        raise BenchmarkError("This needs OpenCV's contrib build: see benchmarks/README.md")
    return cv2.xfeatures2d.HarrisLaplaceFeatureDetector.create().detect(image)


def harris_laplace(image):
    return _circles(image, harris_laplace_keypoints(image), 1 / 2)  # Its size is 6σ.


def dog(image):
    return _circles(image, cv2.SIFT.create().detect(image), 3 / 2)  # Its size is 2σ.


def _circles(image, keypoints, radius_per_size):
    # A place with several orientations counts once.
    rows = np.unique([(*point.pt, point.size, abs(point.response)) for point in keypoints], axis=0)
    frames = circular_frames(rows[:, :2], radius_per_size * rows[:, 2])
    return Features(frames, rows[:, 3], image.shape[::-1])


def mser(image):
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

"""VLFeat's covariant detectors, from Debian's libvlfeat-dev."""

import ctypes
import ctypes.util
from functools import cache

import numpy as np

from benchmarks.settings import BenchmarkError
from covaria import Features
from covaria.features import RADIUS_PER_SIGMA

HESSIAN, HESSIAN_LAPLACE, HARRIS_LAPLACE = 2, 3, 4  # of VlCovDetMethod

# At its own thresholds it finds far fewer than 1,000 regions. These fill that budget.
LOW_THRESHOLDS = {HESSIAN: 5e-4, HESSIAN_LAPLACE: 5e-4, HARRIS_LAPLACE: 2e-8}


@cache
def _library():
    if not (name := ctypes.util.find_library("vl")):
        raise BenchmarkError("This needs VLFeat: apt-get install libvlfeat-dev")
    library = ctypes.CDLL(name)
    library.vl_covdet_new.restype = ctypes.c_void_p
    library.vl_covdet_get_num_features.restype = ctypes.c_size_t
    library.vl_covdet_get_features.restype = ctypes.POINTER(ctypes.c_float)
    return library


def affine_regions(image, method, threshold=None):
    """Adapted regions of an image that is not doubled, by default at VLFeat's own threshold."""
    library, size = _library(), image.shape[::-1]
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
    found = library.vl_covdet_get_features(detector)  # null if there are none
    rows = np.ctypeslib.as_array(found, (count, 10)).copy() if count else np.empty((0, 10))
    library.vl_covdet_delete(detector)
    frames = rows[:, [[2, 3, 0], [4, 5, 1]]] * [RADIUS_PER_SIGMA, RADIUS_PER_SIGMA, 1]
    frames[:, :, 0] *= np.sign(np.linalg.det(frames[:, :, :2]))[:, None]
    return Features(frames, np.abs(rows[:, 6]), size)


def many_affine_regions(image, method):
    return affine_regions(image, method, LOW_THRESHOLDS[method])

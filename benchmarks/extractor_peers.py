"""Other libraries' whole extractors, each from a byte image and a budget to `Features`."""

import cv2
import detector_peers
import kornia.feature
import numpy as np
import pycolmap
import torch

import covaria
from covaria.features import RADIUS_PER_SIGMA
from covaria.formats.kornia import from_lafs
from covaria.formats.opencv import from_keypoints

pycolmap.logging.minloglevel = pycolmap.logging.WARNING


def opencv_rootsift(image, budget):
    sift = cv2.SIFT.create(budget, contrastThreshold=0.005)
    keypoints, values = sift.detectAndCompute(image, None)
    roots = np.sqrt(values / values.sum(axis=1, keepdims=True))
    return from_keypoints(keypoints, image.shape[::-1], roots)


@torch.no_grad()
def kornia_hessian(image, budget, affine):
    parts, pixels = kornia.feature, torch.from_numpy(image)[None, None] / 255
    detector = parts.ScaleSpaceDetector(
        budget,
        resp_module=parts.BlobHessian(),
        ori_module=parts.LAFOrienter(19),
        aff_module=parts.LAFAffineShapeEstimator(19) if affine else None,
    )
    lafs, response = detector(pixels)
    values = parts.LAFDescriptor(parts.SIFTDescriptor(32))(pixels, lafs)
    reach = detector.mr_size / RADIUS_PER_SIGMA
    return from_lafs(
        lafs, image.shape[::-1], response=response, descriptors=values, magnification=reach
    )


def pycolmap_extractor(**sift):
    """Affine DoG regions of an image that is not doubled, with one orientation each."""
    options = pycolmap.FeatureExtractionOptions(use_gpu=False, num_threads=1)
    settings = {"estimate_affine_shape": True, "first_octave": 0, "max_num_orientations": 1}
    for name, value in (settings | sift).items():
        setattr(options.sift, name, value)
    return pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu).extract_from_uint8_array


def pycolmap_frames(points):
    frames = np.array([[[p.a11, p.a12, p.x - 0.5], [p.a21, p.a22, p.y - 0.5]] for p in points])
    return frames * [RADIUS_PER_SIGMA, RADIUS_PER_SIGMA, 1]


def pycolmap_affine(image, budget):
    """It ranks by size, and may pass its limit."""
    points, values = pycolmap_extractor(max_num_features=budget)(image)
    found = covaria.Features(
        pycolmap_frames(points), np.zeros(len(points)), image.shape[::-1], values.data
    )
    return found[:budget]


def vlfeat_hessian_affine(image, budget):
    """Its strongest regions, with Covaria's orientation and RootSIFT."""
    regions = detector_peers.vlfeat_affine(image, detector_peers.HESSIAN, threshold=5e-4)
    return covaria.describe(image, regions[np.argsort(-regions.response)[:budget]])

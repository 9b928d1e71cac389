"""Perdoch's Hessian-Affine with SIFT, through pyhesaff. It has no budget and gives no responses."""

import numpy as np
import pyhesaff

from covaria.formats import from_pyhesaff


def upright_keypoints(image):
    """Its faster mode, descriptors included."""
    return pyhesaff.detect_feats_in_image(image)[0]


def regions(image):
    return from_pyhesaff(upright_keypoints(np.dstack([image] * 3)), image.shape[::-1])


def rootsift(image):
    """Turned to the dominant gradient."""
    keypoints, values = pyhesaff.detect_feats_in_image(image, rotation_invariance=True)
    roots = np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1), dtype=np.float32)
    return from_pyhesaff(keypoints, image.shape[::-1], roots)

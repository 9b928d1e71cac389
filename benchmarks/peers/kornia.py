"""kornia's Hessian detector with its SIFT."""

import torch
from kornia import feature

from covaria.features import RADIUS_PER_SIGMA
from covaria.formats.kornia import from_lafs


@torch.no_grad()
def hessian(image, budget, affine):
    pixels = torch.from_numpy(image)[None, None] / 255
    detector = feature.ScaleSpaceDetector(
        budget,
        resp_module=feature.BlobHessian(),
        ori_module=feature.LAFOrienter(19),
        aff_module=feature.LAFAffineShapeEstimator(19) if affine else None,
    )
    lafs, response = detector(pixels)
    values = feature.LAFDescriptor(feature.SIFTDescriptor(32))(pixels, lafs)
    reach = detector.mr_size / RADIUS_PER_SIGMA
    return from_lafs(
        lafs, image.shape[::-1], response=response, descriptors=values, magnification=reach
    )


def matches(a, b, ratio, mutual):
    """Of two float arrays."""
    search = feature.match_smnn if mutual else feature.match_snn
    return search(torch.from_numpy(a), torch.from_numpy(b), ratio)[1]

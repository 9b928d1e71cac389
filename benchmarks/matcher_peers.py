"""Two peers for `covaria bench` on scenes and hard pairs. They need the extra [peers].

    covaria bench SCENES HARD_PAIRS --out peers --matcher match_images \\
        --detector benchmarks/matcher_peers.py:colmap_sift \\
        --matcher benchmarks/matcher_peers.py:xfeat_lighterglue

XFeat's two published checkpoints must lie in $COVARIA_DATA/weights.
"""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import covaria
from covaria.features import RADIUS_PER_SIGMA
from covaria.imaging.reading import as_bytes
from covaria.runtime.extras import import_extra

XFEAT_POINTS = 2048


def colmap_sift(grey):
    """An extractor: COLMAP's SIFT at its defaults, on one thread."""
    pycolmap = import_extra("pycolmap", "colmap")
    pycolmap.logging.minloglevel = pycolmap.logging.ERROR.value
    one_thread = pycolmap.FeatureExtractionOptions(num_threads=1)
    sift = pycolmap.FeatureExtractor.create(one_thread, pycolmap.Device.cpu)
    keypoints, descriptors = sift.extract_from_uint8_array(as_bytes(grey))

    frames = np.array([[k.a11, k.a12, k.x, k.a21, k.a22, k.y] for k in keypoints]).reshape(-1, 2, 3)
    frames[:, :, :2] *= RADIUS_PER_SIGMA
    frames[:, :, 2] -= 0.5  # COLMAP's first pixel has its centre at (0.5, 0.5).
    no_response = np.zeros(len(frames))
    return covaria.Features(frames, no_response, grey.shape[::-1], np.array(descriptors.data))


def xfeat_lighterglue(path_a, path_b):
    """A whole matcher: XFeat's strongest points, paired by LighterGlue, on one thread."""
    return lighterglue(xfeat(path_a), xfeat(path_b))


def xfeat(path):
    """One image's points and descriptors, as a batch of one."""
    import torch

    with Image.open(path) as image:
        grey = torch.tensor(np.float32(ImageOps.exif_transpose(image).convert("L")) / 255)
    with torch.inference_mode():
        (found,) = _xfeat().detectAndCompute(grey[None, None], top_k=XFEAT_POINTS)
    return {
        "keypoints": found["keypoints"][None],
        "descriptors": found["descriptors"][None],
        "image_size": torch.tensor([grey.shape[::-1]]),
    }


def lighterglue(a, b):
    """The matched points of two results of `xfeat`."""
    import torch

    with torch.inference_mode():
        (pairs,) = _lighterglue()({"image0": a, "image1": b})["matches"]
    return a["keypoints"][0, pairs[:, 0]].numpy(), b["keypoints"][0, pairs[:, 1]].numpy()


@cache
def _xfeat():
    from kornia.feature import XFeat

    model = XFeat()
    model.net.load_state_dict(_checkpoint("xfeat.pt"))
    return model.eval()


@cache
def _lighterglue():
    from kornia.feature import LightGlue

    model = LightGlue(
        features=None,
        input_dim=64,
        descriptor_dim=96,
        n_layers=6,
        num_heads=1,
        depth_confidence=-1,
        width_confidence=0.95,
    )
    # The checkpoint groups its blocks by kind, and kornia by layer.
    renamed = {
        re.sub(r"^matcher\.(?:(self_attn|cross_attn)\.(\d+))?", _by_layer, name): tensor
        for name, tensor in _checkpoint("xfeat-lighterglue.pt").items()
    }
    model.load_state_dict(
        {name: renamed[name] for name, _ in model.named_parameters()} | dict(model.named_buffers())
    )
    return model.eval()


def _by_layer(block):
    kind, layer = block.groups()
    return f"transformers.{layer}.{kind}" if kind else ""


def _checkpoint(name):
    import torch

    torch.set_num_threads(1)
    return torch.load(Path(os.environ["COVARIA_DATA"], "weights", name), map_location="cpu")

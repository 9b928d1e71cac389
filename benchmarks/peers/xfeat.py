"""XFeat and LighterGlue (Potje et al., CVPR 2024), through kornia, on one thread.

The two published checkpoints must lie in $COVARIA_DATA/weights. This file also runs alone:

    covaria bench SCENES --out peers --matcher benchmarks/peers/xfeat.py:xfeat_lighterglue
"""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import torch
from kornia.feature import LightGlue, XFeat
from PIL import Image, ImageOps

from covaria import Features
from covaria.features import circular_frames

DEFAULT_POINTS = 4096
LIGHTERGLUE_POINTS = 2048


def xfeat_lighterglue(path_a, path_b):
    """A whole matcher: XFeat's strongest points, paired by LighterGlue."""
    a, b = map(_as_batch, (path_a, path_b))
    with torch.inference_mode():
        (pairs,) = _lighterglue()({"image0": a, "image1": b})["matches"]
    return a["keypoints"][0, pairs[:, 0]].numpy(), b["keypoints"][0, pairs[:, 1]].numpy()


def _as_batch(path):
    with Image.open(path) as image:
        grey = np.array(ImageOps.exif_transpose(image).convert("L"))
    found = _detect(grey, LIGHTERGLUE_POINTS)
    return {
        "keypoints": found["keypoints"][None],
        "descriptors": found["descriptors"][None],
        "image_size": torch.tensor([grey.shape[::-1]]),
    }


def keypoints(image):
    """What is timed: a byte image's points, descriptors included."""
    return _detect(image, DEFAULT_POINTS)["keypoints"]


def features(image, budget=DEFAULT_POINTS):
    """Its points have no size, so each gets a radius of one pixel."""
    found = {name: tensor.numpy() for name, tensor in _detect(image, budget).items()}
    frames = circular_frames(found["keypoints"], np.ones(len(found["keypoints"])))
    return Features(frames, found["scores"], image.shape[::-1], found["descriptors"])


@torch.inference_mode()
def _detect(image, budget):
    return _xfeat().detectAndCompute(torch.from_numpy(image)[None, None] / 255, top_k=budget)[0]


@cache
def _xfeat():
    model = XFeat()
    model.net.load_state_dict(_checkpoint("xfeat.pt"))
    return model.eval()


@cache
def _lighterglue():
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
    torch.set_num_threads(1)
    return torch.load(Path(os.environ["COVARIA_DATA"], "weights", name), map_location="cpu")

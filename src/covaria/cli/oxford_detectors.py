"""Detectors whose threshold means about what -thres means to the Oxford programs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from covaria.arrays import Array
from covaria.cli.oxford_flags import DETECTOR_FLAGS
from covaria.detectors.selection import Selection
from covaria.extraction.resolver import as_detector
from covaria.features import Features
from covaria.imaging.scene import Scene

CALIBRATION = Path(__file__).with_name("oxford_thresholds.json")
"""For each flag, the response on intensities in 0..1 that -thres 1 stands for.

scripts/calibrate_oxford.py writes it.
"""


def detect_like_oxford(scene: Scene, flag: str, threshold: float) -> Features:
    """Detect with a key of `DETECTOR_FLAGS` and a threshold in the original's units."""
    return detect_above(scene, flag, threshold * json.loads(CALIBRATION.read_bytes())[flag])


def detect_above(scene: Scene, flag: str, response: float) -> Features:
    """Detect above an absolute response. As in the originals, a dim image gives fewer regions."""
    # The Hessian's determinant grows with the square of the contrast, Harris's measure with
    # its fourth power.
    threshold = response * scene.gain ** (2 if flag.startswith("hes") else 4)
    detector = replace(as_detector(DETECTOR_FLAGS[flag]), threshold=threshold)  # type: ignore[type-var]
    return detector.find(scene, _Unmerged(scene.size))


class _Unmerged(Selection):
    """Keeps a structure at each scale where it peaks, as the originals do."""

    def choose(self, frames: Array, response: Array, **options: Any) -> Features:
        options["suppression"] = None
        return super().choose(frames, response, **options)

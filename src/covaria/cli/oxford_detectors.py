"""The classic detectors, with a threshold in about the units of the Oxford programs' -thres."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from covaria.cli.oxford_flags import DETECTOR_FLAGS
from covaria.detectors import Harris
from covaria.extraction.resolver import as_detector
from covaria.extraction.stages import detect
from covaria.features import Features
from covaria.imaging.scene import Scene
from covaria.naming import CLASSIC

CALIBRATION = Path(__file__).with_name("oxford_thresholds.json")
"""For each flag, the response on intensities in 0..1 that -thres 1 stands for.

scripts/calibrate_oxford.py writes it.
"""


def detect_like_oxford(scene: Scene, flag: str, threshold: float) -> Features:
    """Detect with a key of `DETECTOR_FLAGS` and a threshold in the original's units."""
    return detect_above(scene, flag, threshold * json.loads(CALIBRATION.read_bytes())[flag])


def detect_above(scene: Scene, flag: str, response: float) -> Features:
    """Detect above an absolute response. As in the originals, a dim image gives fewer regions."""
    detector: Any = as_detector(CLASSIC + DETECTOR_FLAGS[flag])
    if isinstance(detector, Harris):
        # It works on the standardised image, and its measure grows as the contrast⁴.
        detector = replace(detector, threshold=response * scene.gain**4, share_of_largest=0)
    else:
        detector = replace(detector, threshold=response)
    return detect(scene, detector)

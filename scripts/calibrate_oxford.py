"""Fit `covaria oxford -thres` to the counts of Mikolajczyk's detectors. Rerun it when ours change.

Usage: COVARIA_DATA=<folder with oxford/> python scripts/calibrate_oxford.py
"""

import json
import math
import os
from pathlib import Path

from covaria import Scene
from covaria.cli.oxford_detectors import CALIBRATION, detect_above, detect_like_oxford

# The threshold, and the regions that the original finds with it in graf's first image.
ORIGINAL = {
    "hesaff": (500, 2454),
    "heslap": (500, 3233),
    "haraff": (1000, 1758),
    "harlap": (1000, 1776),
    # The count of -har is not known, so it is given that of the detector built on it.
    "har": (1000, 1776),
}


def response_for(scene, flag, count):
    low, high = 1e-16, 1.0
    while high / low > 1.001:
        middle = math.sqrt(low * high)
        low, high = (
            (middle, high) if len(detect_above(scene, flag, middle)) > count else (low, middle)
        )
    return low


def main():
    folder = Path(os.environ["COVARIA_DATA"], "oxford")
    graf, bikes = (Scene(folder / name / "img1.png") for name in ("graf", "bikes"))
    units = {
        flag: float(f"{response_for(graf, flag, count) / threshold:.3g}")
        for flag, (threshold, count) in ORIGINAL.items()
    }
    CALIBRATION.write_text(json.dumps(units, indent=2) + "\n")
    for flag, (threshold, count) in ORIGINAL.items():
        found = len(detect_like_oxford(graf, flag, threshold))
        print(f"graf  -{flag} -thres {threshold}: {found}, aiming at {count}")
    found = len(detect_like_oxford(bikes, "haraff", 1000))
    print(
        f"bikes -haraff -thres 1000: {found}, not fitted; a public file of the original's has 878"
    )


if __name__ == "__main__":
    main()

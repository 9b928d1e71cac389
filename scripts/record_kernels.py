"""Record which kernels the common jobs call, so that a first run can compile them on all cores.

Run it after adding a kernel to one of these jobs, or changing a kernel's arguments.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image
from skimage.data import astronaut

import covaria
from covaria.compiled.kernel_cache import REQUESTS
from covaria.imaging.warping import warp
from covaria.runtime.precompiling.plans import FILE, Call, as_json, as_type
from covaria.taxonomy import class_similarity, write_demo_collection

# The types of the matcher's words depend on the processor.
UNPLANNED = "covaria.matching.kernels."


def match(model: str) -> None:
    """Match a photograph with a turned copy."""
    photograph = Image.fromarray(astronaut()[:336, :336])
    camera = [[500, 0, 168], [0, 500, 168], [0, 0, 1]] if model == "essential" else None
    turned = photograph.rotate(10, Image.Resampling.BICUBIC)
    covaria.match_images(photograph, turned, model, intrinsics=camera, max_features=500)


def taxonomy(audit: bool) -> None:
    """Compare a few classes, of which one has a cropped copy."""
    with TemporaryDirectory() as folder:
        write_demo_collection(folder, views=2)
        first = min(Path(folder).rglob("*.jpg"))
        with Image.open(first) as image:
            image.crop((0, 0, 170, 180)).save(first.with_stem("cropped"))
        similarity = class_similarity(folder, "pooled")
        if audit:
            similarity.audit()


# In the order in which one command may run them.
JOBS = {
    "extract": lambda: covaria.extract(astronaut(), max_features=500),
    **{model: partial(match, model) for model in ("homography", "fundamental", "essential")},
    "survey": partial(taxonomy, audit=False),
    "audit": partial(taxonomy, audit=True),
    "warp": lambda: warp(astronaut()[:8, :8], np.eye(3), (8, 8)),
}


def calls_of(jobs: list[str]) -> list[Call]:
    """Run some jobs in a new process, and return their calls."""
    printed = subprocess.check_output([sys.executable, __file__, *jobs])
    return [Call(*call) for call in json.loads(printed)]


def print_calls(jobs: list[str]) -> None:
    """Run some jobs in this process."""
    for job in jobs:
        JOBS[job]()
    calls: list[Any] = []
    for kernel, signature in REQUESTS:
        if not kernel.startswith(UNPLANNED):
            calls.append([kernel, list(map(as_json, signature))])
            assert tuple(map(as_type, calls[-1][1])) == signature, f"cannot store {signature}"
    print(json.dumps(calls))


def write_plans() -> None:
    """Write each call on one line, and each job as the numbers of its calls."""
    numbers: dict[str, int] = {}
    jobs = {
        job: [numbers.setdefault(json.dumps(call), len(numbers)) for call in calls_of([job])]
        for job in JOBS
    }
    lines = ",\n".join(numbers)
    FILE.write_text(f'{{"jobs": {json.dumps(jobs)},\n"calls": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    if sys.argv[1:]:
        print_calls(sys.argv[1:])
    else:
        write_plans()

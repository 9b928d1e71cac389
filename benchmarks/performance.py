"""The tables of docs/performance.md. With --write, it renews the page.

python benchmarks/performance.py [--write] [SCRIPT...]
"""

import subprocess
import sys
from pathlib import Path

from pages import NAMED, publish

SCRIPTS = [
    "extraction",
    "associations",
    "kernels",
    "quality",
    "detector_speed",
    "detector_quality",
    "descriptor_speed",
    "repeatability",
    "tools",
]

if __name__ == "__main__":
    for name in NAMED or SCRIPTS:
        # A process each, so that no script inherits another's memory or libraries.
        command = [sys.executable, Path(__file__).with_name(f"{name}.py")]
        output = subprocess.run(
            command, stdout=subprocess.PIPE, encoding="utf-8", check=True
        ).stdout
        print(output, flush=True)
        publish("performance.md", name, output[output.index("|") :].strip())

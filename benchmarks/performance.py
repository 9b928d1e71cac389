"""Every table of docs/performance.md, in about 40 minutes. With --write, it renews the page.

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
    "taxonomy_command",
    "pooled",
    "scoring",
    "detector_speed",
    "detector_quality",
    "descriptor_speed",
    "study_speed",
    "repeatability",
    "tools",
    "survey",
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

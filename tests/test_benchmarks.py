"""`python -m benchmarks` still loads, and its published pages still fit its code."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_area_loads_and_has_the_parts_that_its_page_has():
    # A process of its own, as a user starts it. Listing the parts imports every area.
    words = [sys.executable, "-m", "benchmarks", "--help"]
    listed = subprocess.check_output(words, cwd=ROOT, encoding="utf-8")
    pages = sorted(ROOT.glob("benchmarks/results/*.md"))
    assert pages
    for page in pages:
        parts = re.search(rf"^    {page.stem}\s+((?:\w+,\s+)*\w+)", listed, re.MULTILINE)[1]
        headings = re.findall(r"^## (\w+)", page.read_text(encoding="utf-8"), re.MULTILINE)
        assert headings == re.findall(r"\w+", parts), page.name

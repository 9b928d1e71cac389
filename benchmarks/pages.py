"""Print a table and, with --write, put it between its two markers in a page of the docs."""

import re
import sys
from pathlib import Path

from timing import print_table

DOCS = Path(__file__).parents[1] / "docs"
WRITE = "--write" in sys.argv[1:]


def publish_table(page, name, header, rows):
    rows = [list(map(str, row)) for row in rows]
    print_table(header, rows)
    if WRITE:
        lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
        start, end = f"<!-- table: {name} -->", "<!-- end -->"
        table = "\n".join([start, "", *lines, "", end])
        old = (DOCS / page).read_text(encoding="utf-8")
        new, found = re.subn(f"{start}.*?{end}", lambda _: table, old, flags=re.DOTALL)
        assert found == 1, f"{page} must hold {start} once"
        (DOCS / page).write_text(new, encoding="utf-8")

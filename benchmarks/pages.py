"""Print a table and, with --write, put it between its two markers in a page of the docs."""

import re
import sys
from pathlib import Path

from timing import markdown_lines, print_table

DOCS = Path(__file__).parents[1] / "docs"
WRITE = "--write" in sys.argv[1:]
NAMED = [word for word in sys.argv[1:] if word != "--write"]


def publish_table(page, name, header, rows):
    rows = list(rows)
    print_table(header, rows)
    publish(page, name, "\n".join(markdown_lines(header, rows)))


def publish(page, name, text):
    if WRITE:
        start, end = f"<!-- table: {name} -->", "<!-- end -->"
        marked = f"{start}\n\n{text}\n\n{end}"
        old = (DOCS / page).read_text(encoding="utf-8")
        new, found = re.subn(f"{start}.*?{end}", lambda _: marked, old, flags=re.DOTALL)
        assert found == 1, f"{page} must hold {start} once"
        (DOCS / page).write_text(new, encoding="utf-8")

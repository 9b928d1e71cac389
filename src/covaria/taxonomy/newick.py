"""Names in Newick, and Newick trees as category paths."""

import re
from collections import Counter
from dataclasses import dataclass, field

from covaria.errors import CovariaError, require
from covaria.files.names import as_unicode, from_unicode
from covaria.taxonomy.hierarchies.hierarchy import Hierarchy
from covaria.taxonomy.hierarchies.limits import require_within_limits

_BARE_NAME = re.compile(r"[A-Za-z0-9.\-]+")
_TOKEN = re.compile(
    r"\[[^\]]*\]|:\s*[\w.+\-]+|\s+"  # Comments, branch lengths and spaces say nothing here.
    r"|'(?P<quoted>(?:[^']|'')*)'|(?P<bare>[^()\[\]':;,\n]+)|(?P<sign>.)",
    re.DOTALL,
)
_SUPPORT = re.compile(r"[\d./]*")


def quote(name: str) -> str:
    """A name as Newick needs it. Underscores are quoted too: bare ones stand for spaces."""
    if _BARE_NAME.fullmatch(name):
        return name
    return "'" + as_unicode(name).replace("'", "''") + "'"


@dataclass
class _Node:
    name: str | None = None
    children: list["_Node"] = field(default_factory=list)


def read_newick(text: str, source: str = "the tree") -> Hierarchy:
    """Each leaf's name, with the names of its ancestors below the root.

    An ancestor with no name of its own, or with a support value in its place, gets a number.
    """
    root = _parse(text, source)
    leaves, unnamed, parts = [], 0, 0
    pending: list[tuple[_Node, tuple[str, ...]]] = [(root, ())]
    while pending:
        node, path = pending.pop()
        uses = Counter(child.name for child in node.children)
        parts += len(path) * len(node.children)
        require_within_limits(source, parts=parts)
        for child in node.children:
            name = from_unicode(child.name or "")
            if not child.children:
                require(name, f"cannot read {source} as Newick: a leaf has no name")
                leaves.append((name, path))
                continue
            is_support = _SUPPORT.fullmatch(name)
            if is_support or uses[child.name] > 1:
                unnamed += 1
                name = f"{'group' if is_support else name} {unnamed}"
            pending.append((child, (*path, name)))
    return Hierarchy(leaves, "" if _SUPPORT.fullmatch(root.name or "") else root.name or "")


def _parse(text: str, source: str) -> _Node:
    line = [_Node()]  # From the root down to the node being read.
    leaves, ended = 1, False
    for token in _TOKEN.finditer(text):
        kind, node = token.lastgroup, line[-1]
        if kind is None:
            continue
        sign = token["sign"]  # None for a name.
        may_come_here = {
            None: node.name is None,
            "(": node.name is None and not node.children,
            ",": len(line) > 1,
            ")": len(line) > 1,
            ";": len(line) == 1,
        }
        if ended or not may_come_here.get(sign):
            place = f"{token[0][:20]!r} at character {token.start() + 1}"
            raise CovariaError(f"cannot read {source} as Newick: unexpected {place}")
        if sign is None:
            node.name = token[kind].replace("''", "'") if kind == "quoted" else token[kind].strip()
        if sign in (",", ")"):  # The node is finished.
            line.pop()
        if sign in ("(", ","):  # A first child, or a sibling, begins.
            line[-1].children.append(_Node())
            line.append(line[-1].children[-1])
            leaves += sign == ","
            require_within_limits(source, leaves, depth=len(line) - 2)
        ended = sign == ";"
    require(len(line) == 1, f"cannot read {source} as Newick: a bracket is never closed")
    return line[0]

"""Names in Newick, and Newick trees as category paths."""

import re
from collections import Counter
from dataclasses import dataclass, field

from covaria.errors import require

_BARE_NAME = re.compile(r"[A-Za-z0-9.\-]+")
_TOKEN = re.compile(
    r"\[[^\]]*\]|:\s*[\w.+\-]+|\s+"  # Comments, branch lengths and spaces say nothing here.
    r"|'(?P<quoted>(?:[^']|'')*)'|(?P<bare>[^()\[\]':;,\n]+)|(?P<sign>.)",
    re.DOTALL,
)
_SUPPORT = re.compile(r"[\d./]*")


def quote(name: str) -> str:
    """A name as Newick needs it. Underscores are quoted too: bare ones stand for spaces."""
    return name if _BARE_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"


@dataclass
class _Node:
    name: str | None = None
    children: list["_Node"] = field(default_factory=list)


def leaf_paths(text: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each leaf's name, with the names of its ancestors below the root.

    An ancestor with no name of its own, or with a support value in its place, gets a number.
    """
    leaves, unnamed = [], 0
    pending: list[tuple[_Node, tuple[str, ...]]] = [(_parse(text), ())]
    while pending:
        node, path = pending.pop()
        uses = Counter(child.name for child in node.children)
        for child in node.children:
            name = child.name or ""
            if not child.children:
                require(name, "a leaf has no name")
                leaves.append((name, path))
                continue
            if _SUPPORT.fullmatch(name) or uses[name] > 1:
                unnamed += 1
                name = f"{'group' if _SUPPORT.fullmatch(name) else name} {unnamed}"
            pending.append((child, (*path, name)))
    return leaves


def _parse(text: str) -> _Node:
    line = [_Node()]  # From the root down to the node being read.
    ended = False
    for token in _TOKEN.finditer(text):
        kind, node = token.lastgroup, line[-1]
        if kind is None:
            continue
        sign = token["sign"]
        fits = {
            None: node.name is None,
            "(": node.name is None and not node.children,
            ",": len(line) > 1,
            ")": len(line) > 1,
            ";": len(line) == 1,
        }
        require(
            fits.get(sign) and not ended,
            f"unexpected {token[0][:20]!r} at character {token.start() + 1}",
        )
        if sign is None:
            node.name = token[kind].replace("''", "'") if kind == "quoted" else token[kind].strip()
        if sign in (",", ")"):
            line.pop()
        if sign in ("(", ","):
            line[-1].children.append(_Node())
            line.append(line[-1].children[-1])
        ended = sign == ";"
    require(len(line) == 1, "a bracket is never closed")
    return line[0]

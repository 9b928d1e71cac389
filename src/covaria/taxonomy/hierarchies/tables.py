"""Hierarchies in tables: category paths, a column for each level, or children and parents."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.labels import class_name, listed, loose
from covaria.taxonomy.hierarchies.ancestry import Category
from covaria.taxonomy.hierarchies.limits import require_within_limits

# What stands in the parent column of a root, unless it is the name of a node.
_NO_PARENT = ("", "-1", "none", "null", "na")


@dataclass
class Hierarchy:
    """What a file says.

    Attributes:
        entries: Each class with its category. A class may recur.
        root: The name of the root, if it has one.
        of_nodes: The file lists nodes, so its categories may be classes too.
        words: A readable name for each id.
    """

    entries: list[tuple[str, Category]]
    root: str = ""
    of_nodes: bool = False
    words: dict[str, str] = field(default_factory=dict)


def split_path(path: object) -> Category:
    """A category from "animal/pet", "animal > pet" or a list of names."""
    if isinstance(path, str) or not isinstance(path, Iterable):
        path = class_name(path).replace(" > ", "/").split("/")
    return tuple(filter(None, map(class_name, path)))


def has_titles(table: Table) -> bool:
    """Whether the first row of a table is the header of a hierarchy."""
    keys = [headers.title_key(title) for title in table.header]
    return sum(map(headers.is_known, table.header)) + len(_level_columns(keys)) >= 2


def titled_hierarchy(table: Table) -> Hierarchy:
    """The hierarchy of a table with a header."""
    require_within_limits(table.name, classes=len(table))
    levels = _level_columns([headers.title_key(title) for title in table.header])
    parent = table.column(headers.PARENT)
    # Beside a category, `parent` is one more level.
    if parent is not None and not levels:
        return _children_and_parents(table, parent)
    levels = levels if parent is None else [parent, *levels]
    others = [headers.title_key(title) for at, title in enumerate(table.header) if at not in levels]
    leaf = table.column(title for title in headers.CHILD if title in others)
    require(
        levels and (leaf is not None or len(levels) > 1),
        f"{table.name} needs a header with the columns 'class' and 'category', "
        f"or 'child' and 'parent'; it has {table.titles()}",
    )
    _tell_of_unused(table, [*levels, leaf])
    return Hierarchy(_level_entries(table, levels, leaf))


def untitled_hierarchy(table: Table) -> Hierarchy:
    """Rows of a parent and a child, in either order, as WordNet's lists have them."""
    columns = [_names(table, at) for at in range(min(len(table.header), 3))]
    require(
        len(columns) == 2 and (set(columns[0]) & set(columns[1])) - {""},
        f"{table.name} needs a header with the columns 'class' and 'category', "
        "or 'child' and 'parent'",
    )
    require_within_limits(table.name, classes=len(table))
    # A parent recurs for each of its children, but a child has one parent.
    first, second = (len(set(column)) for column in columns)
    require(first != second, f"{table.name}: which column is the parent? Add 'child,parent' above")
    children, parents = columns if first > second else columns[::-1]
    return _follow(table.name, children, parents)


def _names(table: Table, column: int) -> list[str]:
    codes, texts = table.coded(column)
    names = list(map(class_name, texts))
    return [names[code] for code in codes.tolist()]


def _tell_of_unused(table: Table, used: Sequence[int | None]) -> None:
    unused = [
        column
        for column, title in enumerate(table.header)
        if column not in used and headers.title_key(title) not in ("", "unnamed0", *headers.ID)
    ]
    if unused:
        logging.getLogger("covaria").warning(
            "Not used in %s: %s.", table.name, table.titles(unused)
        )


def _level_columns(keys: list[str]) -> list[int]:
    """The columns that hold categories, the coarsest first."""
    numbered = {
        at: int(m["level"]) for at, key in enumerate(keys) if (m := headers.LEVEL.fullmatch(key))
    }
    if numbered:
        return sorted(numbered, key=numbered.__getitem__)
    ranks = [keys.index(rank) for rank in headers.RANKS if rank in keys]
    levels = [keys.index(title) for title in headers.CATEGORY if title in keys]
    if len(ranks) > 1 and not levels:
        return ranks
    paths = [keys.index(title) for title in headers.CATEGORY_PATH if title in keys]
    return levels or paths[:1]


def _level_entries(table: Table, levels: list[int], leaf: int | None) -> list[tuple[str, Category]]:
    if len(levels) == 1:
        column = levels[0]
        as_saved = table.holds_lists(column) and not isinstance(table.values(column)[0], str)
        paths = list(map(split_path, table.values(column) if as_saved else table.texts(column)))
    else:
        columns = [_names(table, column) for column in levels]
        if _nests(columns[::-1]) and not _nests(columns):  # Level 1 may be the finest.
            columns.reverse()
        paths = [tuple(filter(None, row)) for row in zip(*columns, strict=True)]
    if leaf is None:
        entries = [(path[-1], path[:-1]) for path in paths if path]
    else:
        entries = []
        for row, (name, path) in enumerate(zip(_names(table, leaf), paths, strict=True)):
            if path and not name:
                raise CovariaError(f"{table.where(row)}: a row of {path[-1]!r} names no class")
            if path:
                entries.append((name, path))
    spelling = _Spelling()
    return [(name, tuple(map(spelling.__getitem__, path))) for name, path in entries]


def _nests(columns: list[list[str]]) -> bool:
    """Whether each name in a column lies within one name of the column before it."""
    for coarse, fine in pairwise(columns):
        pairs = {(outer, inner) for outer, inner in zip(coarse, fine, strict=True) if inner}
        if len(pairs) > len({inner for _, inner in pairs}):
            return False
    return True


class _Spelling(dict[str, str]):
    """Animal and animal are one category, under the first spelling."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __missing__(self, name: str) -> str:
        return self.setdefault(name, self._first.setdefault(loose(name), name))


def _children_and_parents(table: Table, parent: int) -> Hierarchy:
    parents = _names(table, parent)
    keys = [headers.title_key(title) for title in table.header]
    candidates = {
        keys.index(key): _names(table, keys.index(key)) for key in headers.CHILD if key in keys
    }
    require(candidates, f"{table.name} needs a column 'child' beside {table.header[parent]!r}")
    # With the columns id, name and parent, the parents are given by one of the first two.
    child = max(candidates, key=lambda column: len(set(candidates[column]) & set(parents)))
    hierarchy = _follow(table.name, candidates[child], parents)
    named = next((at for at in candidates if at != child and keys[at] in headers.NAME), None)
    if named is not None and keys[child] in headers.NAME_ID:
        pairs = zip(candidates[child], candidates[named], strict=True)
        hierarchy.words = {node: words for node, words in pairs if words}
    _tell_of_unused(table, [parent, child, named if hierarchy.words else None])
    return hierarchy


def _follow(source: str, children: list[str], parents: list[str]) -> Hierarchy:
    """The leaves of a tree that is given by its edges, with their paths from the root."""
    nodes = set(children)
    # A parent may be spelled a little differently from its own row.
    uses = Counter(map(loose, nodes))
    by_spelling = {loose(node): node for node in nodes if uses[loose(node)] == 1}
    parent_of: dict[str, str] = {}
    for child, parent in zip(children, parents, strict=True):
        require(child, f"{source}: a row of {parent!r} names no class")
        if parent not in nodes:
            key = loose(parent)
            parent = "" if key in _NO_PARENT else by_spelling.setdefault(key, parent)
        parent = "" if parent == child else parent
        if parent_of.setdefault(child, parent) != parent:
            raise CovariaError(
                f"{source} puts {child!r} in both {parent_of[child]!r} and {parent!r}; "
                "in a tree it has one parent, so keep one of those rows"
            )
    if not nodes & set(parent_of.values()):  # No chain: each parent is a category path.
        return Hierarchy([(child, split_path(parent)) for child, parent in parent_of.items()])

    children_of = defaultdict(list)
    for child, parent in parent_of.items():
        children_of[parent].append(child)
    rowless = [parent for parent in children_of if parent and parent not in nodes]
    children_of[""] += rowless
    if rowless and len(children_of[""]) > 1:  # A misspelt parent looks like one more root.
        logging.getLogger("covaria").warning(
            "%s has several roots, as it gives no parent for %s.", source, listed(rowless)
        )
    root = children_of[""][0] if len(children_of[""]) == 1 else ""
    paths = _leaf_paths(source, children_of, root)
    entries = [(node, paths[node]) for node in parent_of if node in paths]
    return Hierarchy(entries, root, of_nodes=True)


def _leaf_paths(source: str, children_of: dict[str, list[str]], root: str) -> dict[str, Category]:
    """Walk down from the root. A parent that is never reached lies on a circle, or below one."""
    leaves: dict[str, Category] = {}
    pending: list[tuple[str, Category]] = [(root, ())]
    reached, parts = {"", root}, 0
    while pending:
        node, path = pending.pop()
        for child in children_of.get(node, ()):
            parts += len(path)
            require_within_limits(source, depth=len(path), parts=parts)
            if child in children_of:
                reached.add(child)
                pending.append((child, (*path, child)))
            else:
                leaves[child] = path
    if circle := [node for node in children_of if node not in reached]:
        raise CovariaError(f"{source}: the parents of {listed(circle)} run in a circle")
    return leaves

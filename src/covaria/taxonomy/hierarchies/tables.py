"""Hierarchies in tables: category paths, a column for each level, or children and parents."""

import logging
from collections.abc import Sequence
from itertools import pairwise

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.labels import class_name, loose
from covaria.taxonomy.hierarchies.ancestry import Category
from covaria.taxonomy.hierarchies.edges import follow_edges
from covaria.taxonomy.hierarchies.hierarchy import Hierarchy, split_path
from covaria.taxonomy.hierarchies.limits import require_within_limits


def has_titles(table: Table) -> bool:
    """Whether the first row of a table is the header of a hierarchy."""
    keys = [headers.title_key(title) for title in table.header]
    return sum(map(headers.is_known, table.header)) + len(_level_columns(keys)) >= 2


def titled_hierarchy(table: Table, deepest_parent: bool) -> Hierarchy:
    """The hierarchy of a table with a header."""
    require_within_limits(table.name, classes=len(table))
    levels = _level_columns([headers.title_key(title) for title in table.header])
    parent = table.column(headers.PARENT)
    # Beside a category, `parent` is one more level.
    if parent is not None and not levels:
        return _children_and_parents(table, parent, deepest_parent)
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


def untitled_hierarchy(table: Table, deepest_parent: bool) -> Hierarchy:
    """Rows of a parent and a child, in either order, as WordNet's lists have them."""
    columns = [_names(table, at) for at in range(min(len(table.header), 3))]
    require(
        len(columns) == 2 and (set(columns[0]) & set(columns[1])) - {""},
        f"{table.name} needs a header with the columns 'class' and 'category', "
        "or 'child' and 'parent'",
    )
    require_within_limits(table.name, classes=len(table))
    # A parent recurs for each of its children, but few children have two parents.
    first, second = (len(set(column)) for column in columns)
    require(first != second, f"{table.name}: which column is the parent? Add 'child,parent' above")
    children, parents = columns if first > second else columns[::-1]
    return follow_edges(table.name, children, parents, deepest_parent)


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


def _children_and_parents(table: Table, parent: int, deepest_parent: bool) -> Hierarchy:
    parents = _names(table, parent)
    keys = [headers.title_key(title) for title in table.header]
    candidates = {
        keys.index(key): _names(table, keys.index(key)) for key in headers.CHILD if key in keys
    }
    require(candidates, f"{table.name} needs a column 'child' beside {table.header[parent]!r}")
    # With the columns id, name and parent, the parents are given by one of the first two.
    child = max(candidates, key=lambda column: len(set(candidates[column]) & set(parents)))
    hierarchy = follow_edges(table.name, candidates[child], parents, deepest_parent)
    named = next((at for at in candidates if at != child and keys[at] in headers.NAME), None)
    if named is not None and keys[child] in headers.NAME_ID:
        pairs = zip(candidates[child], candidates[named], strict=True)
        hierarchy.words = {node: words for node, words in pairs if words}
    _tell_of_unused(table, [parent, child, named if hierarchy.words else None])
    return hierarchy

"""From rows of a child and its parent to each leaf's path."""

import logging
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter

from covaria.errors import CovariaError, require
from covaria.sources.labels import listed, loose
from covaria.taxonomy.hierarchies.ancestry import Category
from covaria.taxonomy.hierarchies.hierarchy import Hierarchy, split_path
from covaria.taxonomy.hierarchies.limits import require_within_limits

# What stands in the parent column of a root, unless it is the name of a node.
_NO_PARENT = ("", "-1", "none", "null", "na")


def follow_edges(
    source: str, children: list[str], parents: list[str], deepest_parent: bool
) -> Hierarchy:
    """The leaves of a tree that is given by its edges, with their paths from the root."""
    nodes = set(children)
    # A parent may be spelled a little differently from its own row.
    uses = Counter(map(loose, nodes))
    by_spelling = {loose(node): node for node in nodes if uses[loose(node)] == 1}
    parents_of: dict[str, set[str]] = defaultdict(set)
    for child, parent in zip(children, parents, strict=True):
        require(child, f"{source}: a row of {parent!r} names no class")
        if parent not in nodes:
            key = loose(parent)
            parent = "" if key in _NO_PARENT else by_spelling.setdefault(key, parent)
        parents_of[child].add("" if parent == child else parent)
    parent_of = (_deepest_parents if deepest_parent else _only_parents)(source, parents_of)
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


def _only_parents(source: str, parents_of: dict[str, set[str]]) -> dict[str, str]:
    for child, parents in parents_of.items():
        if len(parents) > 1:
            first, second, *_ = sorted(parents)
            raise CovariaError(
                f"{source} puts {child!r} in both {first!r} and {second!r}; keep one of those "
                "rows, or let --deepest-parent or read_reference(deepest_parent=True) choose"
            )
    return {child: parent for child, (parent,) in parents_of.items()}


def _deepest_parents(source: str, parents_of: dict[str, set[str]]) -> dict[str, str]:
    """Each child's parent with the longest chain above it. Of equal ones, the first by name."""
    depths = {"": 0}
    try:
        for node in filter(None, TopologicalSorter(parents_of).static_order()):
            depths[node] = 1 + max(depths[parent] for parent in parents_of.get(node, [""]))
    except CycleError as error:
        raise _circle(source, error.args[1][1:]) from None
    return {
        child: max(sorted(parents), key=depths.__getitem__) for child, parents in parents_of.items()
    }


def _circle(source: str, nodes: list[str]) -> CovariaError:
    return CovariaError(f"{source}: the parents of {listed(nodes)} run in a circle")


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
        raise _circle(source, circle)
    return leaves

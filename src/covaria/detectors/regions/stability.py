"""Which nodes of a component tree are maximally stable.

A nest is a chain of components in which each is the largest child of the next. Along it, the
variation at a threshold t is (|Q(t + Δ)| − |Q(t − Δ)|) / |Q(t)|.
"""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.detectors.regions.component_tree import END, FIRST, START, STOP
from covaria.detectors.regions.grey_levels import LEVELS

_NONE = -1


class StabilityRules(NamedTuple):
    """The options of `Mser`, with Δ in grey levels."""

    delta: int
    min_area: float
    max_variation: float
    min_growth: float


class _Nest(NamedTuple):
    """Room for one nest. The first three are indexed by the threshold."""

    areas: Array
    nodes: Array
    variations: Array
    minima: Array  # the thresholds at which the variation has one


def stable_variations(nodes: Array, rules: StabilityRules) -> Array:
    """Each node's variation where it is maximally stable, and infinity elsewhere."""
    parents, largest_children, orphans = np.full((3, len(nodes)), _NONE, np.int32)
    _link(nodes, parents, largest_children, orphans)
    areas, variations = np.empty((2, LEVELS + 1))
    owners, minima = np.empty((2, LEVELS + 1), np.intp)
    stable = np.full(len(nodes), np.inf)
    nest = _Nest(areas, owners, variations, minima)
    _mark_stable(nodes, parents, largest_children, rules, nest, stable)
    return stable


@inline
def _area(nodes: Array, node: int | np.uintp) -> int:
    return nodes[node, STOP] - nodes[node, START]


@kernel
def _link(nodes: Array, parents: Array, largest_children: Array, orphans: Array) -> None:
    """A node adopts those before it that have no parent yet and lie within its run of pixels."""
    waiting = 0
    for node in range(len(nodes)):
        largest = 0
        while waiting and nodes[orphans[waiting - 1], START] >= nodes[node, START]:
            waiting -= 1
            child = orphans[waiting]
            parents[child] = node
            # Of equal children the older wins, whichever the flood met first.
            size = _area(nodes, child) * LEVELS - nodes[child, FIRST]
            if size > largest:
                largest, largest_children[node] = size, child
        orphans[waiting] = node
        waiting += 1


@kernel
def _mark_stable(
    nodes: Array,
    parents: Array,
    largest_children: Array,
    rules: StabilityRules,
    nest: _Nest,
    stable: Array,
) -> None:
    delta, areas = rules.delta, nest.areas
    for leaf in range(len(nodes)):
        if largest_children[leaf] != _NONE:
            continue
        top = leaf
        while parents[top] != _NONE and largest_children[parents[top]] == top:
            top = parents[top]
        first, end = nodes[leaf, FIRST], nodes[top, END]
        if _area(nodes, top) < rules.min_area or end - first <= delta:
            continue
        # The nest's areas, and for Δ more thresholds those of the components that absorb it.
        node, known = leaf, first
        while node != _NONE and known < end + delta:
            own, level = np.uintp(node), np.uintp(known)  # Unsigned indices never wrap around.
            areas[level], nest.nodes[level] = _area(nodes, own), node
            known += 1
            parent = parents[own]  # Read in any case, so that the choice needs no branch.
            node = parent if known == nodes[own, END] else node
        first, end = first + delta, known - delta
        inner, own_areas, outer = areas[first - delta :], areas[first:], areas[first + delta :]
        variations = nest.variations[first:]
        for at in range(end - first):
            variations[at] = (outer[at] - inner[at]) / own_areas[at]
        minima = nest.minima[: _local_minima(nest.variations, first, end, nest.minima)]
        for level in minima:
            if _is_kept(nest, minima, level, rules):
                stable[nest.nodes[level]] = nest.variations[level]


@subroutine
def _local_minima(curve: Array, first: int, end: int, minima: Array) -> int:
    """List the minima of curve[first:end], its ends included. A plateau counts at its start."""
    count, last_fall = 0, first
    for level in range(first + 1, end):
        value, before = curve[np.uintp(level)], curve[np.uintp(level - 1)]
        # The curve is too ragged for branches. The next entry overwrites one that does not count.
        minima[np.uintp(count)] = last_fall
        count += (value > before) & (last_fall != _NONE)
        last_fall = _NONE if value > before else last_fall
        last_fall = level if value < before else last_fall
    if first < end and last_fall != _NONE:
        minima[count] = last_fall
        count += 1
    return count


@inline
def _is_kept(nest: _Nest, minima: Array, level: int, rules: StabilityRules) -> bool:
    """Whether a minimum meets the limits, and beats those of nearly its area."""
    area, variation = nest.areas[level], nest.variations[level]
    if area < rules.min_area or variation > rules.max_variation:
        return False
    for rival in minima:
        rival_area, rival_variation = nest.areas[rival], nest.variations[rival]
        similar = max(area / rival_area, rival_area / area) <= rules.min_growth
        better = rival_variation < variation or (rival_variation == variation and rival < level)
        if similar and better and rival_area >= rules.min_area:
            return False
    return True

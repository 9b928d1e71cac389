"""Lowe's ratio test, one way and both ways, for kernels."""

from typing import NamedTuple

import numpy as np

from covaria.compiled.jit import inline, subroutine
from covaria.errors import require
from covaria.features import Array
from covaria.matching.packing import Packed
from covaria.matching.screening import Screen, screen_for, survivors
from covaria.matching.search import Queries, arrange, arrange_set, search

NO_TEST = -1.0
# d₁ = ratio · d₂ passes, also where the float nearest to ratio² is a little too small.
_ROUNDING = 1 + 1e-14


def squared_ratio(ratio: float | None) -> float:
    """Check a ratio, and return it as the kernels take it."""
    if ratio is None:
        return NO_TEST
    require(0 < ratio <= 1, f"ratio must be above 0 and at most 1, not {ratio}")
    return float(ratio) ** 2 * _ROUNDING


class Matcher(NamedTuple):
    """Packed sets, the test, and room for the queries of one set."""

    packed: Packed
    limit: float  # from `squared_ratio`
    mutual: bool
    forward: Queries
    backward: Queries
    matched: Array  # which of the forward queries matched

    @classmethod
    def of(
        cls, packed: Packed, limit: float, mutual: bool, count: int
    ) -> tuple["Matcher", Screen | None]:
        """A matcher for up to `count` queries at a time, and its screen where one pays."""
        rooms = Queries.room(packed, count), Queries.room(packed, count)
        screen = None if limit == NO_TEST else screen_for(packed, limit, count)
        return cls(packed, limit, bool(mutual), *rooms, np.empty(count, np.int32)), screen


@subroutine
def begin_set(matcher: Matcher, screen: Screen | None, index: int) -> None:
    """Make one packed set the queries of the following calls to `match_sets`."""
    if screen is None:
        arrange_set(matcher.packed, matcher.forward, index)
    else:
        arrange_set(screen.packed, screen.queries, index)


@subroutine
def match_sets(matcher: Matcher, screen: Screen | None, index: int, other: int) -> int:
    """Fill `matcher.matched` for the set that was begun and another; return how many match."""
    packed, limit, mutual, forward, backward, matched = matcher
    start, end = packed.starts[index], packed.starts[index + 1]
    other_start, other_end = packed.starts[other], packed.starts[other + 1]
    asked, needed = end - start, 1 if limit == NO_TEST else 2
    if other_end - other_start < needed or (mutual and asked < needed):
        return 0
    if screen is not None:
        asked = survivors(screen, asked, other_start, other_end, forward.rows)
        arrange(forward, asked)
    search(packed, forward, asked, other_start, other_end)
    passed = 0
    for query in range(asked):
        if _is_distinct(packed, forward, query, limit):
            matched[passed], backward.rows[passed] = query, other_start + forward.nearest[query]
            passed += 1
    if not mutual:
        return passed
    # Few pass, so looking back from their partners alone is far cheaper than a second search.
    arrange(backward, passed)
    search(packed, backward, passed, start, end)
    count = 0
    for query in range(passed):
        returns = start + backward.nearest[query] == forward.rows[matched[query]]
        if returns and _is_distinct(packed, backward, query, limit):
            matched[count] = matched[query]
            count += 1
    return count


@inline
def _is_distinct(packed: Packed, queries: Queries, query: int, limit: float) -> bool:
    if limit == NO_TEST:
        return True
    term = packed.query_terms[queries.rows[query]]
    smallest, second = queries.smallest[query] + term, queries.second[query] + term
    return second > 0 and smallest <= limit * second

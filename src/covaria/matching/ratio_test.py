"""Lowe's ratio test, one way and both ways, for kernels."""

from covaria.compiled.jit import inline, subroutine
from covaria.errors import require
from covaria.features import Array
from covaria.matching.packing import Packed
from covaria.matching.search import Queries, arrange, search

NO_TEST = -1.0
# d₁ = ratio · d₂ passes, also where the float nearest to ratio² is a little too small.
_ROUNDING = 1 + 1e-14


def squared_ratio(ratio: float | None) -> float:
    """Check a ratio, and return it as the kernels take it."""
    if ratio is None:
        return NO_TEST
    require(0 < ratio <= 1, f"ratio must be above 0 and at most 1, not {ratio}")
    return float(ratio) ** 2 * _ROUNDING


@subroutine
def match_sets(
    packed: Packed,
    rooms: tuple[Queries, Queries],
    sets: tuple[int, int],
    limit: float,
    mutual: bool,
    matched: Array,
) -> int:
    """List in `matched` the rows of the first set that match in the second; return how many.

    The first set must be arranged in `rooms[0]`, whose `nearest` then holds the partners.
    """
    forward, backward = rooms
    start, end = packed.starts[sets[0]], packed.starts[sets[0] + 1]
    other_start, other_end = packed.starts[sets[1]], packed.starts[sets[1] + 1]
    needed = 1 if limit == NO_TEST else 2
    if other_end - other_start < needed or (mutual and end - start < needed):
        return 0
    search(packed, forward, end - start, other_start, other_end)
    passed = 0
    for query in range(end - start):
        if _is_distinct(packed, forward, query, limit):
            matched[passed], backward.rows[passed] = query, forward.nearest[query]
            passed += 1
    if not mutual:
        return passed
    # Few pass, so looking back from their partners alone is far cheaper than a second search.
    arrange(backward, passed)
    search(packed, backward, passed, start, end)
    count = 0
    for query in range(passed):
        returns = backward.nearest[query] == start + matched[query]
        if returns and _is_distinct(packed, backward, query, limit):
            matched[count] = matched[query]
            count += 1
    return count


@subroutine
def arrange_set(packed: Packed, queries: Queries, index: int) -> None:
    """Make one packed set the queries."""
    start, end = packed.starts[index], packed.starts[index + 1]
    for query in range(end - start):
        queries.rows[query] = start + query
    arrange(queries, end - start)


@inline
def _is_distinct(packed: Packed, queries: Queries, query: int, limit: float) -> bool:
    if limit == NO_TEST:
        return True
    term = packed.query_terms[queries.rows[query]]
    smallest, second = queries.smallest[query] + term, queries.second[query] + term
    return second > 0 and smallest <= limit * second

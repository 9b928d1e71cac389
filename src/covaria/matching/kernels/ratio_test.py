"""Lowe's ratio test, decided from a search that may have run on coarse copies.

The search proposes two candidates, whose distances are then measured on the descriptors
themselves, and it bounds the distance of all the rest. That nearly always settles the test.
"""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.dot import squared_distance
from covaria.compiled.jit import inline, kernel
from covaria.errors import require
from covaria.identity import EUCLIDEAN, HAMMING
from covaria.matching.kernels.encodings import Encoding
from covaria.matching.kernels.packing import Packed
from covaria.matching.kernels.search import Queries, arrange, search

NO_TEST = -1.0
OPEN = -1
# d₁ = ratio · d₂ passes, also where the float nearest to ratio² is a little too small.
_ROUNDING = 1 + 1e-14

FINDING = np.dtype(
    [
        ("query", np.int32),  # its place in the list of queries
        ("set", np.int32),  # where it was sought
        ("nearest", np.int32),  # a packed row, or `OPEN` where the bound settles nothing
        ("smallest", np.float32),  # the squared distance
        ("second", np.float32),  # the next one, if there is no test
    ]
)


def squared_ratio(ratio: float | None, metric: str = EUCLIDEAN) -> float:
    """Check a ratio of distances, and return the limit on the kernels' squared distances."""
    if ratio is None:
        return NO_TEST
    require(0 < ratio <= 1, f"ratio must be above 0 and at most 1, not {ratio}")
    # The Hamming distance is itself a squared distance: that of the bits.
    power = 1 if metric == HAMMING else 2
    return float(ratio) ** power * _ROUNDING


def not_failing(
    packed: Packed, encoding: Encoding, limit: float, rows: Array, jobs: Array
) -> Array:
    """A `FINDING` for each query that passes the test, or still may.

    The queries are packed `rows`. A job is (first, last, set), and seeks rows[first:last] in that
    set. Jobs with the same queries are quicker one after another.
    """
    sizes = jobs[:, 1] - jobs[:, 0]
    found = np.empty(sizes.sum(), FINDING)
    queries = Queries.room(encoding, sizes.max(initial=0))
    count = _test(packed.padded, packed.starts, encoding, queries, limit, rows, jobs, found)
    return found[:count]


@kernel
def _test(
    values: Array,
    starts: Array,
    encoding: Encoding,
    queries: Queries,
    limit: float,
    rows: Array,
    jobs: Array,
    found: Array,
) -> int:
    count = 0
    arranged = 0, 0  # the queries that lie in the panels
    fewest_candidates = 1 if limit == NO_TEST else 2
    for job in range(len(jobs)):
        first, last, target = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        start, end = starts[target], starts[target + 1]
        if end - start < fewest_candidates:
            continue
        if arranged != (first, last):
            arranged = first, last
            arrange(encoding, queries, rows[first:last])
        search(encoding, queries, last - first, start, end)
        for query in range(last - first):
            row = rows[first + query]
            one, other = start + queries.nearest[query], start + queries.runner_up[query]
            to_one = squared_distance(values, row, one)
            to_other = squared_distance(values, row, other) if end - start > 1 else math.inf
            smallest, second = min(to_one, to_other), max(to_one, to_other)
            rest = _lower_bound(encoding, row, queries.third[query])
            if limit == NO_TEST:
                settled = second < rest or rest == math.inf
            elif second == 0 or min(smallest, rest) > limit * second:
                continue  # Even the nearest that the bound allows would fail.
            else:
                # No other candidate can be the nearest, or so near that the test fails.
                settled = smallest < rest and smallest <= limit * min(second, rest)
            one_wins = to_one < to_other or (to_one == to_other and one < other)
            finding = found[count]
            finding["query"], finding["set"] = first + query, target
            finding["nearest"] = (one if one_wins else other) if settled else OPEN
            finding["smallest"], finding["second"] = smallest, second
            count += 1
    return count


@inline
def _lower_bound(encoding: Encoding, row: int, third: float) -> float:
    """No candidate but the two that were proposed is at a smaller squared distance than this."""
    coarse = math.sqrt(max(np.float64(third) + encoding.query_terms[row], 0.0))
    bound = max(coarse - encoding.margin, 0.0) * encoding.unit
    return bound * bound

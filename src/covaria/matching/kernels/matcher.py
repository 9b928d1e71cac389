"""Matches between sets: a coarse search, an exact one for what stays open, and the way back."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.matching.kernels.compact import quickest_encoding
from covaria.matching.kernels.encodings import Encoding
from covaria.matching.kernels.packing import Packed
from covaria.matching.kernels.ratio_test import OPEN, not_failing
from covaria.matching.kernels.screening import screen_for


class Matcher(NamedTuple):
    """Packed sets, and the test."""

    packed: Packed
    limit: float  # from `squared_ratio`
    exact: Encoding
    screen: Encoding | None

    @classmethod
    def of(cls, packed: Packed, limit: float, screened: bool) -> "Matcher":
        """`screened` spends some time at first, to save more of it in a long search."""
        exact = quickest_encoding(packed.values)
        largest_set = int(np.diff(packed.starts).max())
        screen = screen_for(packed.values, limit, largest_set) if screened else None
        is_quicker = screen and screen.query_words.nbytes < exact.query_words.nbytes
        return cls(packed, limit, exact, screen if is_quicker else None)

    def matches(self, sets: Array, others: Array, mutual: bool) -> Array:
        """From each of `sets` to its one of `others`, in no order.

        Each match is a `ratio_test.FINDING` whose query is a packed row.
        """
        starts = self.packed.starts
        rows = np.arange(len(self.packed.values), dtype=np.int32)
        jobs = np.column_stack([starts[sets], starts[sets + 1], others])
        found = self._passing(rows, jobs)
        if not mutual:
            return found
        # Few pass, so looking back from their partners alone is far cheaper than a second search.
        back = self._each_passing(found["nearest"], self.packed.sets[found["query"]])
        forward = back["query"]  # For each match that holds backwards, its place in `found`.
        leads_home = back["nearest"] == found["query"][forward]
        return found.take(forward[leads_home])

    def matches_of(self, rows: Array, target: int) -> Array:
        """From some packed rows to one set, in no order. Each query is a place in `rows`."""
        return self._passing(rows.astype(np.int32), np.array([[0, len(rows), target]]))

    def _passing(self, rows: Array, jobs: Array) -> Array:
        """As `not_failing`, with nothing left open."""
        found = not_failing(self.packed, self.screen or self.exact, self.limit, rows, jobs)
        if not self.screen:
            return found
        is_open = found["nearest"] == OPEN
        queries, sets = found["query"][is_open], found["set"][is_open]
        settled = self._replace(screen=None)._each_passing(rows[queries], sets)
        settled["query"] = queries[settled["query"]]
        return np.concatenate([found.compress(~is_open), settled])

    def _each_passing(self, rows: Array, sets: Array) -> Array:
        """The same where each row has its own set. The rows for one set share their panels."""
        order = np.argsort(sets, kind="stable")
        counts = np.bincount(sets)
        ends = counts.cumsum()
        jobs = np.column_stack([ends - counts, ends, np.arange(len(ends))])
        found = self._passing(rows[order], jobs)
        found["query"] = order[found["query"]]
        return found

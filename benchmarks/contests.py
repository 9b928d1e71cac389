"""A detector or extractor of Covaria's against a peer, at the peer's number of features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.inputs.views import three_sizes
from benchmarks.tables import Table
from benchmarks.timing import best_times

MEASURES = ["Features, ours / peer's", "Ours, ms", "Peer, ms", "Ratio"]


class Contest(NamedTuple):
    work: str
    ours: Callable  # of an image and max_features
    peer_name: str
    peer: Callable  # of an image; it gives one row for each feature
    peer_takes_limit: bool = False  # If so it gets our count too, in case it finds more.

    def cells(self, images, rounds):
        """Those under `MEASURES`, as means over the images."""
        budgets = [len(self.peer(image)) for image in images]

        def ours():
            pairs = zip(images, budgets, strict=True)
            return [len(self.ours(image, max_features=budget)) for image, budget in pairs]

        counts, peer_counts = ours(), []

        def theirs():
            arguments = (images, counts) if self.peer_takes_limit else (images,)
            peer_counts[:] = map(len, map(self.peer, *arguments))

        own, other = np.array(best_times(ours, theirs, rounds=rounds)) * 1e3 / len(images)
        features = f"{np.mean(counts):,.0f} / {np.mean(peer_counts):,.0f}"
        return features, f"{own:,.1f}", f"{other:,.1f}", f"{other / own:.2f}×"


def at_three_sizes(*contests):
    sizes = three_sizes()
    rows = (
        (contest.work, contest.peer_name, size.megapixels, *contest.cells(size.images, size.rounds))
        for contest in contests
        for size in sizes
    )
    return Table(["Work", "Peer", "Megapixels", *MEASURES], rows)

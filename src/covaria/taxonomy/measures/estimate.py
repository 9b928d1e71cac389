"""How long counting all pairs will take, told before the work begins."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.files.folders import Skipped
from covaria.matching.associations import UNKNOWN, count_block
from covaria.matching.kernels.packing import comparable_arrays
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.runtime.cache import Cache
from covaria.runtime.tasks import Workers, thread_count
from covaria.sources.examples import Example
from covaria.taxonomy.survey import sketched

_FEWEST_IMAGES = 500  # Fewer are done in seconds, or else show their pace at once.
_SAMPLED_IMAGES = 32
_TIMED_REGIONS = 6000  # enough to hide the cost of a call
_TIMINGS = 3
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def seconds_a_pair(arrays: list[Array], ratio: float) -> float:
    """Timed on evenly spread images, on one thread."""
    step = max(sum(map(len, arrays)) // _TIMED_REGIONS, 1)
    sample = comparable_arrays(arrays[::step])

    def seconds(known: Array) -> float:
        start = time.thread_time()
        count_block(squared_ratio(ratio), (sample, [], known))
        return time.thread_time() - start

    # Preparing the block and an image's match with itself cost much here, and little in a real run.
    distinct_pairs = np.where(np.eye(len(sample)), 0, UNKNOWN)
    whole = min(seconds(distinct_pairs) for _ in range(_TIMINGS))
    preparing = min(seconds(np.zeros_like(distinct_pairs)) for _ in range(_TIMINGS))
    # Among tiny images the difference is all noise, and may be negative.
    matching = max(whole - preparing, whole / 10)
    pairs = len(sample) * (len(sample) - 1) / 2
    return matching / max(pairs, 1)


def announce_time(
    paths: Sequence[Path | Example],
    read: Callable[[Path], Array],
    describe: Callable[[list[Array]], Sequence[Array | list[Array]]],
    ratio: float,
    workers: Workers,
    cache: Cache | None,
) -> None:
    """Log the time to match all pairs. A description is an array, or one for each descriptor."""
    if len(paths) < _FEWEST_IMAGES:
        return
    sampled = paths[:: len(paths) // _SAMPLED_IMAGES]
    chosen = [one if isinstance(one, Example) else Example(one) for one in sampled]
    outcomes = sketched(chosen, read, describe, workers=workers, cache=cache)
    found = (outcome[1] for _, outcome in outcomes if not isinstance(outcome, Skipped))
    sample = zip(*(one if isinstance(one, list) else [one] for one in found), strict=True)
    pairs, threads = len(paths) * (len(paths) + 1) // 2, thread_count(workers) or 1
    seconds = pairs * sum(seconds_a_pair(list(arrays), ratio) for arrays in sample) / threads
    if seconds:
        unit, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("seconds", 1))
        logging.getLogger("covaria").warning(
            f"Matching {pairs:,} pairs of images will take about {max(seconds / length, 2):,.0f} "
            f"{unit} on {threads} thread{'s' * (threads > 1)}, less what the cache holds."
        )

"""Hemery's s(k, l): how many descriptors of two images match each other both ways."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from covaria.compiled.jit import kernel
from covaria.features import Array
from covaria.matching.packing import Described, comparable_arrays, pack
from covaria.matching.ratio_test import Matcher, begin_set, match_sets, squared_ratio
from covaria.matching.screening import Screen
from covaria.parallel import Workers, map_tasks

_DESCRIPTORS_PER_SIDE = 10_000  # A block then takes a tenth of a second, and packing it 3% of that.
_MOST_IMAGES_PER_SIDE = 256


def association_counts(
    descriptor_arrays: Sequence[Described], ratio: float = 0.7, workers: Workers = 1
) -> Array:
    """The symmetric (N, N) matrix of `len(match(k, l, ratio=ratio))` for N images.

    Args:
        descriptor_arrays: For each image, an (n, d) array or described `Features`.
        ratio: As in `match`.
        workers: A number of threads, or an executor. The counts do not depend on it.
    """
    counts = np.zeros((len(descriptor_arrays),) * 2, np.int32)
    for rows, columns, block in association_blocks(descriptor_arrays, ratio, workers):
        counts[rows, columns], counts[columns, rows] = block, block.T
    return counts


def association_blocks(
    descriptor_arrays: Sequence[Described], ratio: float = 0.7, workers: Workers = 1
) -> Iterator[tuple[slice, slice, Array]]:
    """Yield the blocks of `association_counts` on and above its diagonal: rows, columns, counts."""
    limit = squared_ratio(ratio)
    arrays = comparable_arrays(descriptor_arrays)
    side = _DESCRIPTORS_PER_SIDE * len(arrays) // (sum(map(len, arrays)) + 1)
    side = min(max(side, 1), _MOST_IMAGES_PER_SIDE)
    spans = [slice(first, min(first + side, len(arrays))) for first in range(0, len(arrays), side)]
    blocks = list(combinations_with_replacement(spans, 2))
    tasks = ((arrays[rows], [] if rows == columns else arrays[columns]) for rows, columns in blocks)
    counted = map_tasks(partial(_count_block, limit=limit), tasks, workers)
    for (rows, columns), counts in zip(blocks, counted, strict=True):
        yield rows, columns, counts


def _count_block(sides: tuple[list[Array], list[Array]], limit: float) -> Array:
    """Counts between two lists of images, or within the first if the second is empty."""
    rows, columns = sides
    matcher, screen = Matcher.of(pack(rows + columns), limit, True, max(map(len, rows)))
    counts = np.zeros((len(rows), len(columns or rows)), np.int32)
    _count(matcher, screen, len(rows) if columns else 0, counts)
    return counts if columns else counts + np.triu(counts, 1).T


@kernel
def _count(matcher: Matcher, screen: Screen | None, first_column: int, counts: Array) -> None:
    for row in range(counts.shape[0]):
        begin_set(matcher, screen, row)
        for column in range(0 if first_column else row, counts.shape[1]):
            counts[row, column] = match_sets(matcher, screen, row, first_column + column)

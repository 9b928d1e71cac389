"""Hemery's s(k, l): how many descriptors of two images match each other both ways."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement, pairwise

import numpy as np

from covaria.arrays import Array
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import Described, comparable_arrays, pack
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.runtime.tasks import Workers, map_tasks

UNKNOWN = -1
DESCRIPTORS_PER_SIDE = 15_000  # A block then takes 0.15 s, and preparing it an eighth of that.
_IMAGES_PER_SIDE = 256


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
    blocks = list(combinations_with_replacement(spans(arrays, range(len(arrays) + 1)), 2))
    tasks = ((arrays[i], [] if i == j else arrays[j], None) for i, j in blocks)
    counted = map_tasks(partial(count_block, limit), tasks, workers)
    for (rows, columns), counts in zip(blocks, counted, strict=True):
        yield rows, columns, counts


def spans(arrays: list[Array], cuts: Iterable[int]) -> list[slice]:
    """The sides of the blocks. Each ends at one of the cuts, which run from 0 to the end."""
    found, start, held = [], 0, 0
    for cut, end in pairwise(cuts):
        held += sum(map(len, arrays[cut:end]))
        if held >= DESCRIPTORS_PER_SIDE or end - start >= _IMAGES_PER_SIDE or end == len(arrays):
            found.append(slice(start, end))
            start, held = end, 0
    return found


def count_block(limit: float, task: tuple[list[Array], list[Array], Array | None]) -> Array:
    """Counts between two lists of images, or within the first if the second is empty.

    The task's last item may hold some counts already, and `UNKNOWN` for the others.
    """
    rows, columns, known = task
    counts = np.empty((len(rows), len(columns or rows)), np.int32)
    counts[:] = UNKNOWN if known is None else known
    unknown, first_column = counts == UNKNOWN, len(rows) if columns else 0
    sets, others = np.nonzero(unknown if columns else np.triu(unknown))
    packed = pack(rows + columns)
    found = Matcher.of(packed, limit, screened=True).matches(
        sets, first_column + others, mutual=True
    )
    counts[unknown] = 0
    np.add.at(counts, (packed.sets[found["query"]], found["set"] - first_column), 1)
    return counts if columns else np.triu(counts) + np.triu(counts, 1).T

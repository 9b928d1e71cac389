"""Hemery's s(k, l): how many descriptors of two images match each other both ways."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import Described, comparable_arrays, metric_of, pack
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.runtime.blocks import Cell, cell_key, map_blocks
from covaria.runtime.cache import Cache
from covaria.runtime.keys import settings_key
from covaria.runtime.tasks import Workers

VERSION = 1
"""Raise it when the counts of given descriptors change. The cache keys on it."""

UNKNOWN = -1
DESCRIPTORS_PER_SIDE = 15_000  # A block then takes 0.15 s, and preparing it an eighth of that.
_IMAGES_PER_SIDE = 256


class _Run(NamedTuple):
    """Consecutive images whose pairs with another run are cached together."""

    within_side: slice
    digest: bytes


class _Place(NamedTuple):
    """A cell in its block. It is stored transposed if that puts the smaller digest first."""

    rows: slice
    columns: slice
    transposed: bool

    def view(self, block: Array) -> Array:
        cell = block[self.rows, self.columns]
        return cell.T if self.transposed else cell


def association_counts(
    descriptor_arrays: Sequence[Described], ratio: float = 0.7, workers: Workers = 1
) -> Array:
    """Count the mutual matches of every pair of N images.

    Args:
        descriptor_arrays: For each image, an (n, d) array or described `Features`.
        ratio: As in `match`.
        workers: A number of threads, or an executor. The counts do not depend on it.

    Returns:
        The symmetric (N, N) int32 matrix of `len(match(k, l, ratio=ratio))`.

    Example:
        >>> association_counts([[[1, 0], [0, 9]], [[1, 0], [9, 9], [0, 8]]]).tolist()
        [[2, 2], [2, 3]]
    """
    counts = np.zeros((len(descriptor_arrays),) * 2, np.int32)
    for rows, columns, block in association_blocks(descriptor_arrays, ratio, workers):
        counts[rows, columns], counts[columns, rows] = block, block.T
    return counts


def association_blocks(
    descriptor_arrays: Sequence[Described],
    ratio: float = 0.7,
    workers: Workers = 1,
    cache: Cache | None = None,
    cuts: Sequence[int] | None = None,
) -> Iterator[tuple[slice, slice, Array]]:
    """Count the matches of all pairs of images, one block at a time.

    Args:
        descriptor_arrays, ratio, workers: As for `association_counts`.
        cache: Keeps the counts between each two runs of images.
        cuts: Where the runs begin, and where the last one ends. By default each image is a run.

    Returns:
        An iterator over the blocks on and above the diagonal: their rows, columns and counts.
    """
    count = partial(_count_cells, squared_ratio(ratio, metric_of(descriptor_arrays)))
    arrays = comparable_arrays(descriptor_arrays)
    settings = settings_key(count) if cache else None
    runs = {
        range(own[0], own[-1]): _runs(arrays, own) if cache else [_Run(slice(None), b"")]
        for own in _cuts_by_side(arrays, cuts or range(len(arrays) + 1))
    }

    def cells(row_side: range, column_side: range) -> list[Cell]:
        if row_side == column_side:
            pairs: Iterable[tuple[_Run, _Run]] = combinations_with_replacement(runs[row_side], 2)
        else:
            pairs = product(runs[row_side], runs[column_side])
        found = []
        for one, other in pairs:
            # The key is the same whichever run comes first, so it outlasts a change of order.
            place = _Place(one.within_side, other.within_side, one.digest > other.digest)
            key = cell_key(settings, *sorted((one.digest, other.digest)))
            found.append(Cell(row_side, column_side, place, key))
        return found

    def load(side: range) -> list[Array]:
        return arrays[side.start : side.stop]

    blocks = (cells(*sides) for sides in combinations_with_replacement(runs, 2))
    for block in map_blocks(count, blocks, load, cache, workers, send_once=True):
        yield _assembled(block)


def count_block(limit: float, task: tuple[list[Array], list[Array], Array | None]) -> Array:
    """Count the matches between two lists of images, or within the first if the second is empty.

    The task's last item may hold some counts already, and `UNKNOWN` for the others.

    Returns:
        The (rows, columns) int32 counts.
    """
    rows, columns, known = task
    counts = np.empty((len(rows), len(columns or rows)), np.int32)
    counts[:] = UNKNOWN if known is None else known
    unknown = counts == UNKNOWN
    row_sets, column_sets = np.nonzero(unknown if columns else np.triu(unknown))

    packed = pack(rows + columns)
    first_column = len(rows) if columns else 0
    matcher = Matcher.of(packed, limit, screened=True)
    found = matcher.matches(row_sets, first_column + column_sets, mutual=True)
    counts[unknown] = 0
    np.add.at(counts, (packed.sets[found["query"]], found["set"] - first_column), 1)
    return counts if columns else _mirrored(counts)


def _cuts_by_side(arrays: list[Array], cuts: Sequence[int]) -> Iterator[list[int]]:
    """The cuts of each side of a block, from its start to its end."""
    own, descriptors = [0], 0
    for start, end in pairwise(cuts):
        own.append(end)
        descriptors += sum(map(len, arrays[start:end]))
        is_full = descriptors >= DESCRIPTORS_PER_SIDE or end - own[0] >= _IMAGES_PER_SIDE
        if is_full or end == len(arrays):
            yield own
            own, descriptors = [end], 0


def _runs(arrays: list[Array], cuts: list[int]) -> list[_Run]:
    return [
        _Run(slice(start - cuts[0], end - cuts[0]), settings_key(arrays[start:end]) or b"")
        for start, end in pairwise(cuts)
    ]


def _count_cells(
    limit: float, task: tuple[list[Array], list[Array] | None, list[_Place]]
) -> list[Array]:
    rows, columns, places = task
    wanted = np.zeros((len(rows), len(columns or rows)), np.int32)
    for place in places:
        place.view(wanted)[:] = UNKNOWN
    counts = count_block(limit, (rows, columns or [], wanted))
    smallest_type = np.min_scalar_type(counts.max())
    return [place.view(counts).astype(smallest_type) for place in places]


def _assembled(cells: list[tuple[Cell, Array]]) -> tuple[slice, slice, Array]:
    first, _ = cells[0]
    rows, columns = first.row_side, first.column_side
    counts = np.zeros((len(rows), len(columns)), np.int32)
    for cell, values in cells:
        cell.place.view(counts)[:] = values
    counts = _mirrored(counts) if rows == columns else counts
    return slice(rows.start, rows.stop), slice(columns.start, columns.stop), counts


def _mirrored(counts: Array) -> Array:
    """The symmetric matrix that has this upper triangle."""
    return np.triu(counts) + np.triu(counts, 1).T

"""Association counts of a collection, cached in cells that outlast changes to the collection.

Images are cut into runs, where classes end and where their content says so, never by position.
A cell is the pairs of two runs, and a block, which is one task, is the cells of a few runs.
"""

from collections.abc import Iterator, Sequence
from functools import cache as computed_once
from functools import partial
from itertools import combinations_with_replacement, pairwise, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.matching.associations import DESCRIPTORS_PER_SIDE, UNKNOWN, count_block, spans
from covaria.matching.kernels.packing import Described, comparable_arrays
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.runtime.cache import Cache, recall, remember
from covaria.runtime.keys import key_of, settings_key
from covaria.runtime.tasks import Remote, Workers, map_jobs

# Storing a cell costs as much as a few pairs, so runs are seldom shorter than this. Smaller
# classes share runs, but only where there are so many classes that it matters.
_SHORT_RUN = 16
_FEW_CLASSES = 128

_Cells: TypeAlias = dict[bytes, Array]


class _Run(NamedTuple):
    rows: slice  # within its side of a block
    key: bytes


def collection_blocks(
    descriptor_arrays: Sequence[Described],
    labels: Array,
    ratio: float,
    workers: Workers = 1,
    cache: Cache | None = None,
) -> Iterator[tuple[slice, slice, Array]]:
    """As `association_blocks`, for images with ascending labels, computing what the cache lacks."""
    limit, arrays = squared_ratio(ratio), comparable_arrays(descriptor_arrays)
    digests = [key_of(array) or b"" for array in arrays]
    cuts = _cuts(arrays, digests, labels)
    sides, settings = spans(arrays, cuts), settings_key("associations", limit) if cache else None
    runs = [
        [
            _Run(slice(a - side.start, b - side.start), key_of(settings, digests[a:b]) or b"")
            for a, b in pairwise(cut for cut in cuts if side.start <= cut <= side.stop)
        ]
        for side in (sides if cache else ())
    ]

    @computed_once
    def descriptors(side: int) -> Any:
        chosen = arrays[sides[side]]
        return workers.share(chosen) if isinstance(workers, Remote) else chosen

    def job(pair: tuple[int, ...]) -> tuple[tuple[int, int, Array, _Cells], Any]:
        i, j = pair
        counts = np.full([sides[at].stop - sides[at].start for at in pair], UNKNOWN, np.int32)
        lacking = _fill(_cells(counts, runs[i], runs[j]), cache) if cache else {}
        if counts.min() != UNKNOWN:
            return (i, j, counts, {}), None
        return (i, j, counts, lacking), (descriptors(i), [] if i == j else descriptors(j), counts)

    jobs = map(job, combinations_with_replacement(range(len(sides)), 2))
    for (i, j, counts, lacking), found in map_jobs(partial(count_block, limit), jobs, workers):
        if found is not None:
            counts[:] = found
            small = np.min_scalar_type(counts.max())
            remember(cache, {key: cell.astype(small) for key, cell in lacking.items()})
        yield sides[i], sides[j], counts


def _cuts(arrays: list[Array], digests: list[bytes], labels: Array) -> list[int]:
    """Where each run begins, and where the last one ends."""
    sizes, cuts, held = np.bincount(labels), [0], 0
    apart = ((sizes >= _SHORT_RUN) | (len(sizes) <= _FEW_CLASSES)).tolist()
    for end, (own, following) in enumerate(pairwise(labels.tolist()), 1):
        held += len(arrays[end - 1])
        class_ends = own != following and (apart[own] or apart[following])
        marked = end - cuts[-1] >= _SHORT_RUN and digests[end - 1][0] % _SHORT_RUN == 0
        if class_ends or marked or held >= DESCRIPTORS_PER_SIDE or end - cuts[-1] >= 8 * _SHORT_RUN:
            cuts.append(end)
            held = 0
    return [*cuts, len(arrays)]


def _cells(counts: Array, rows: list[_Run], columns: list[_Run]) -> Iterator[tuple[bytes, Array]]:
    """Each cell's key and view. The key is the same whichever of its runs comes first."""
    for one, other in product(rows, columns):
        cell = counts[one.rows, other.rows]
        first, second = sorted((one.key, other.key))
        yield first[:16] + second[:16], cell if first == one.key else cell.T


def _fill(cells: Iterator[tuple[bytes, Array]], cache: Cache) -> _Cells:
    """Copy the cells that the cache holds into place, and return the others."""
    lacking = {}
    for key, cell in cells:
        stored = recall(cache, key)
        if stored is None:
            lacking[key] = cell
        else:
            cell[:] = stored
    return lacking

"""The one engine for work on pairs of images: in blocks, cached, and so resumable.

The table of all pairs is cut into blocks. A block is one task, and needs only the images along
its two sides in memory. It consists of cells, each of which is one entry of the cache: a single
pair where a pair takes long, or a rectangle of pairs where storing would take longer.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache as computed_once
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_groups
from covaria.runtime.keys import settings_key
from covaria.runtime.tasks import Remote, Workers

# Loading four images then serves 16 pairs, and a task stays short.
_IMAGES_A_SIDE = 4
# Blocks go down each column of a band of rows, so that an image is loaded once for 32 pairs.
_SIDES_A_BAND = 8


class Cell(NamedTuple):
    """Some pairs of one block.

    Attributes:
        row_side, column_side: What to load, as hashable values. A block's cells share them.
        place: Where it lies in the block, in the terms of the function that computes it.
        key: From `cell_key`, or None if it is not cached.
    """

    row_side: Any
    column_side: Any
    place: Any
    key: bytes | None


def cell_key(settings: bytes | None, first: bytes | None, second: bytes | None) -> bytes | None:
    """Return a cell's key, from the `settings_key` of the work and those of its images' data."""
    if settings and first and second:
        return hashlib.sha256(settings + first + second).digest()
    return None


def map_blocks[Result](
    compute: Callable[[tuple[Any, Any, list[Any]]], Sequence[Result]],
    blocks: Iterable[Sequence[Cell]],
    load: Callable[[Any], object],
    cache: Cache | None = None,
    workers: Workers = 1,
    *,
    send_once: bool = False,
) -> Iterator[list[tuple[Cell, Result]]]:
    """Compute the cells that the cache lacks, one task a block.

    Args:
        compute: Gives one result for each place of a task. A task is the loaded row side, the
            loaded column side or None if that is the same, and the places of the cells.
        blocks: The cells of each block. They are read only a few blocks ahead.
        load: Loads a side, on the caller's thread, when a block has cells to compute.
        cache: Gets each block's cells as it finishes.
        workers: A number of threads, or an executor.
        send_once: On a cluster, each side stays with the workers, which must have room for all.

    Returns:
        An iterator over the blocks, in order: each cell with its result.
    """
    if send_once and isinstance(workers, Remote):
        loaded = computed_once(lambda side: workers.share(load(side)))
    else:
        loaded = lru_cache(2)(load)  # The next block mostly has the same row side.

    def task_of(cells: list[Cell]) -> tuple[Any, Any, list[Any]]:
        rows, columns = cells[0].row_side, cells[0].column_side
        places = [cell.place for cell in cells]
        return loaded(rows), None if rows == columns else loaded(columns), places

    return cached_groups(compute, blocks, lambda cell: cell.key, cache, workers, task_of=task_of)


def map_pairs[Loaded, Result](
    compare: Callable[[Loaded, Loaded], Result],
    pairs: Array,
    load: Callable[[int], Loaded],
    cache: Cache | None = None,
    workers: Workers = 1,
) -> Iterator[tuple[tuple[int, int], Result]]:
    """Compare chosen pairs of images, with a few images in memory for each worker.

    Args:
        compare: From two loaded images to a result that is not None. It is part of the key, so
            bind its options with `functools.partial`, and give its module a `VERSION`.
        pairs: (n, 2) numbers of images. Images with close numbers share blocks.
        load: From an image's number to its data, such as its features, on the caller's thread.
        cache: Keeps each pair's result under the two images' data.
        workers: A number of threads, or an executor.

    Returns:
        An iterator over each pair with its result, in the order of the blocks.
    """
    settings = settings_key(compare) if cache else None
    recent = lru_cache((_SIDES_A_BAND + 2) * _IMAGES_A_SIDE)(load)

    @computed_once
    def digest(image: int) -> bytes | None:
        return settings_key(recent(image)) if settings else None

    def cells(block: list[list[int]]) -> list[Cell]:
        rows, columns = (frozenset(images) for images in zip(*block, strict=True))
        return [
            Cell(rows, columns, (a, b), cell_key(settings, digest(a), digest(b))) for a, b in block
        ]

    def load_side(images: frozenset[int]) -> dict[int, Loaded]:
        return {image: recent(image) for image in images}

    blocks = map(cells, _by_block(pairs))
    for block in map_blocks(partial(_compare_each, compare), blocks, load_side, cache, workers):
        yield from ((cell.place, result) for cell, result in block)


def _by_block(pairs: Array) -> Iterator[list[list[int]]]:
    """The pairs of each block that has any, band by band."""
    if not len(pairs):
        return
    row_sides, column_sides = (pairs // _IMAGES_A_SIDE).astype(np.int64).T
    bands, in_band = np.divmod(row_sides, _SIDES_A_BAND)
    blocks = (bands * (column_sides.max() + 1) + column_sides) * _SIDES_A_BAND + in_band
    order = np.argsort(blocks, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        yield pairs[chosen].tolist()


def _compare_each[Loaded, Result](
    compare: Callable[[Loaded, Loaded], Result],
    task: tuple[dict[int, Loaded], dict[int, Loaded] | None, list[tuple[int, int]]],
) -> list[Result]:
    rows, columns, pairs = task
    return [compare(rows[a], (columns or rows)[b]) for a, b in pairs]

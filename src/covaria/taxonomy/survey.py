"""Describe a collection's images, and set aside those that would break or bias the result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from covaria.arrays import Array
from covaria.batch.images import map_images
from covaria.errors import CovariaError
from covaria.files.folders import Skipped
from covaria.runtime.cache import Cache
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import Progress, silent
from covaria.runtime.serial_blas import serial_blas
from covaria.runtime.tasks import Workers
from covaria.sources.labels import listed
from covaria.taxonomy.audit.copies import first_copies, signature
from covaria.taxonomy.collection import Collection

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Survey(Generic[T]):
    """The usable images of a collection, each with its description.

    Attributes:
        pictures: (N,). Equal where images of different classes are copies of one picture.
    """

    collection: Collection
    descriptions: list[T]
    pictures: Array


def survey(
    collection: Collection,
    read: Callable[[Path], Array],
    describe: Callable[[list[Array]], Sequence[T]],
    *,
    batch_size: int = 1,
    keep_copies: bool = False,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Survey[T]:
    """Describe every image. Skip unreadable files and, within a class, further copies."""
    outcomes = signed(collection.paths, read, describe, batch_size, workers, progress, cache)
    descriptions, signatures, reasons = {}, [], {}
    with serial_blas():  # saves the tasks of this process from setting it each time
        for row, outcome in enumerate(outcomes):
            if isinstance(outcome, Skipped):
                reasons[row] = outcome.reason
            else:
                signatures.append(outcome[0])
                descriptions[row] = outcome[1]
    pictures = np.arange(len(collection.paths))
    if signatures and not keep_copies:
        readable = np.array(list(descriptions))
        pictures[readable] = readable[first_copies(np.array(signatures))]
    usable, rows = usable_part(collection, pictures, reasons)
    return Survey(usable, [descriptions[row] for row in rows], pictures[rows])


def signed(
    paths: Sequence[Path],
    read: Callable[[Path], Array],
    describe: Callable[[list[Array]], Sequence[T]],
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Iterator[tuple[Array, T] | Skipped]:
    """Each image's signature and description."""
    process = partial(_sign_and_describe, describe)
    return map_images(
        read,
        process,
        paths,
        batch_size=batch_size,
        workers=workers,
        progress=progress,
        cache=cache,
        key_of=partial(content_key, settings_key(read, process) if cache else None),
    )


def usable_part(
    collection: Collection, pictures: Array, unreadable: dict[int, str]
) -> tuple[Collection, Array]:
    """The collection without unreadable rows, copies within a class and classes left too small.

    Also returns the rows that remain.
    """
    labels, paths, reasons = collection.labels, collection.paths, dict(unreadable)
    seen: dict[tuple[int, int], int] = {}
    for row, key in enumerate(zip(labels.tolist(), pictures.tolist(), strict=True)):
        if seen.setdefault(key, row) != row:
            reasons[row] = f"a copy of {collection.shown(paths[seen[key]])}"
    kept = ~np.isin(np.arange(len(labels)), list(reasons))
    thin = np.bincount(labels[kept], minlength=len(collection.classes)) < 2
    if thin.any():
        names = listed(np.array(collection.classes, object)[thin])
        example = min(row for row in reasons if thin[labels[row]])
        cause = f"{collection.shown(paths[example])}: {reasons[example]}"
        message = f"fewer than two readable, distinct images in {names} ({cause})"
        if (~thin).sum() < 2:
            raise CovariaError(f"too few classes remain: {message}")
        logging.getLogger("covaria").warning("Left out, with %s.", message)
        alone = np.flatnonzero(kept & thin[labels])
        reasons |= dict.fromkeys(alone.tolist(), "no other usable image in its class")
        kept[alone] = False
    skipped = (Skipped(paths[row], reasons[row]) for row in sorted(reasons))
    return collection.keeping(kept, skipped), np.flatnonzero(kept)


def _sign_and_describe(
    describe: Callable[[list[Array]], Sequence[T]], images: list[Array]
) -> list[tuple[Array, T]]:
    # Inside the task, so that it holds on a cluster too: BLAS rounds by its number of threads.
    with serial_blas():
        return list(zip(map(signature, images), describe(images), strict=True))

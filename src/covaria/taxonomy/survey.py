"""Describe a collection's images, and set aside those that would break or bias the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from covaria.arrays import Array
from covaria.batch.examples import map_examples
from covaria.files.folders import Skipped
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.serial_blas import serial_blas
from covaria.runtime.tasks import Workers
from covaria.sources.examples import Example
from covaria.taxonomy.audit.copies import first_copies, signature
from covaria.taxonomy.collection import Collection

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Survey(Generic[T]):
    """The described examples of a collection, of all its splits.

    Attributes:
        collection: Without the images that are unreadable, or copies within their class.
        all_descriptions: One for each of `collection.everything`; None where there is no image.
        all_pictures: As long as `collection.everything`. Equal for copies of one picture.
    """

    collection: Collection
    all_descriptions: list[T | None]
    all_pictures: Array

    @property
    def descriptions(self) -> list[T]:
        """(N,): those of the images that the similarity comes from."""
        used = (self.all_descriptions[at] for at in self.collection.used)
        return [description for description in used if description is not None]

    @property
    def pictures(self) -> Array:
        """(N,). Equal where images of different classes are copies of one picture."""
        return self.all_pictures[self.collection.used]


def survey(
    collection: Collection,
    read: Callable[[Any], Array],
    describe: Callable[[list[Array]], Sequence[T]],
    *,
    batch_size: int = 1,
    keep_copies: bool = False,
    other_splits: bool = True,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Survey[T]:
    """Describe every example. Skip unreadable ones and, within a class, further copies.

    Without `other_splits`, only the images that the similarity comes from are described.
    """
    everything, wanted = collection.everything, collection.used.tolist()
    if other_splits:
        # After the used ones, so that the first of some copies is never a test image. An image
        # with neither label nor split is a stray file.
        used = set(wanted)
        others = (at for at, example in enumerate(everything) if example.label or example.split)
        wanted += [at for at in others if at not in used]
    descriptions: list[T | None] = [None] * len(everything)
    signatures, unreadable = {}, {}
    examples = [everything[at] for at in wanted]
    with serial_blas():  # saves the tasks of this process from setting it each time
        for row, outcome in signed(examples, read, describe, batch_size, workers, progress, cache):
            if isinstance(outcome, Skipped):
                unreadable[wanted[row]] = outcome.reason
            else:
                signatures[wanted[row]], descriptions[wanted[row]] = outcome
    pictures = np.arange(len(everything))
    if signatures and not keep_copies:
        readable = np.array([at for at in wanted if at in signatures])
        pictures[readable] = readable[first_copies(np.array([signatures[at] for at in readable]))]
    copies = copies_within_classes(collection, pictures[collection.used])
    return Survey(collection.skipping(unreadable | copies), descriptions, pictures)


def signed(
    examples: Sequence[Example],
    read: Callable[[Any], Array],
    describe: Callable[[list[Array]], Sequence[T]],
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Iterator[tuple[int, tuple[Array, T] | Skipped]]:
    """Each example's position, with its signature and description, in the order of storage."""
    return map_examples(
        read,
        partial(_sign_and_describe, describe),
        examples,
        batch_size=batch_size,
        workers=workers,
        progress=progress,
        cache=cache,
    )


def copies_within_classes(collection: Collection, pictures: Array) -> dict[int, str]:
    """Reasons for `Collection.skipping`. `pictures` is (N,), and equal for copies."""
    originals: dict[tuple[int, int], int] = {}
    reasons = {}
    keys = zip(collection.labels.tolist(), pictures.tolist(), strict=True)
    for at, key in zip(collection.used.tolist(), keys, strict=True):
        original = originals.setdefault(key, at)
        if original != at:
            reasons[at] = f"a copy of {collection.named(collection.everything[original])}"
    return reasons


def _sign_and_describe(
    describe: Callable[[list[Array]], Sequence[T]], images: list[Array]
) -> list[tuple[Array, T]]:
    # Inside the task, so that it holds on a cluster too: BLAS rounds by its number of threads.
    with serial_blas():
        return list(zip(map(signature, images), describe(images), strict=True))

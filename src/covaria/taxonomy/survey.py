"""Describe a collection's images, and set aside those that would break or bias the result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from covaria.arrays import Array
from covaria.batch.examples import map_examples
from covaria.files.folders import Skipped
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.serial_blas import serial_blas
from covaria.runtime.tasks import Workers
from covaria.sources.examples import Example
from covaria.taxonomy.audit.copies import copies_within_classes, find_originals, precedence
from covaria.taxonomy.audit.sketches import Sketch, read_with_size, sketch
from covaria.taxonomy.collection import Collection


@dataclass(frozen=True, eq=False)
class Survey[T]:
    """The described examples of a collection, of all its splits.

    Attributes:
        collection: Without the images that are unreadable, or copies within their class.
        all_descriptions: One for each of `collection.everything`; None where there is no image.
        sketches: What the audit keeps of each image, by its position in `collection.everything`.
        originals: For each of those, its first true copy. None if copies count as different.
    """

    collection: Collection
    all_descriptions: list[T | None]
    sketches: Mapping[int, Sketch]
    originals: Array | None

    @property
    def descriptions(self) -> list[T]:
        """(N,): those of the images that the similarity comes from."""
        used = (self.all_descriptions[at] for at in self.collection.used)
        return [description for description in used if description is not None]

    @property
    def copy_groups(self) -> Array:
        """(N,). Equal where images of different classes are copies of one picture."""
        used = self.collection.used
        return used if self.originals is None else self.originals[used]


def survey[T](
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
    everything = collection.everything
    wanted = precedence(collection) if other_splits else collection.used.tolist()
    descriptions: list[T | None] = [None] * len(everything)
    sketches, unreadable = {}, {}
    examples = [everything[at] for at in wanted]
    with serial_blas():  # saves the tasks of this process from setting it each time
        outcomes = sketched(examples, read, describe, batch_size, workers, progress, cache)
        for row, outcome in outcomes:
            if isinstance(outcome, Skipped):
                unreadable[wanted[row]] = outcome.reason
            else:
                sketches[wanted[row]], descriptions[wanted[row]] = outcome
    if keep_copies:
        return Survey(collection.skipping(unreadable), descriptions, sketches, None)
    originals = find_originals(collection, sketches, workers, progress)
    copies = copies_within_classes(collection, originals)
    return Survey(collection.skipping(unreadable | copies), descriptions, sketches, originals)


def sketched[T](
    examples: Sequence[Example],
    read: Callable[[Any], Array],
    describe: Callable[[list[Array]], Sequence[T]],
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Iterator[tuple[int, tuple[Sketch, T] | Skipped]]:
    """Each example's position, with its sketch and description, in the order of storage."""
    return map_examples(
        partial(read_with_size, read),
        partial(_sketch_and_describe, describe),
        examples,
        batch_size=batch_size,
        workers=workers,
        progress=progress,
        cache=cache,
    )


def _sketch_and_describe[T](
    describe: Callable[[list[Array]], Sequence[T]], images: list[tuple[Array, tuple[int, int]]]
) -> list[tuple[Sketch, T]]:
    # Inside the task, so that it holds on a cluster too: BLAS rounds by its number of threads.
    with serial_blas():
        descriptions = describe([pixels for pixels, _ in images])
        return list(zip((sketch(*image) for image in images), descriptions, strict=True))

"""Read and process many images, and go on past those that cannot be read."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any, Protocol, Self

from covaria.errors import CovariaError, require
from covaria.files.folders import Skipped
from covaria.imaging import decoding
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_groups
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.memory import room_for
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers


class StoredImage(Protocol):
    """An image that is not a whole file, such as a member of an archive. It can be pickled."""

    @property
    def path(self) -> Path:
        """What to call it where it is skipped."""

    def cache_content(self) -> object:
        """Return what decides the pixels: plain data, arrays, and paths for files' content."""

    def absolute(self) -> Self:
        """Return the same image, as a process with another working folder finds it."""

    def byte_size(self) -> int:
        """Return roughly how many bytes hold it, or 0 if that is unknown."""

    def pixel_count(self) -> int:
        """Return how many pixels reading it decodes, without decoding them."""


# Sending a task to another process costs as much as a small image, so one task takes several.
_MOST_IMAGES_A_TASK = 32
_MOST_FILE_BYTES_A_TASK = 1_000_000
_FEWEST_TASKS = 32
# The peak of decoding an image and building its scale space.
_BYTES_A_PIXEL = 32


def map_images[Image: Path | StoredImage, Read, T](
    read: Callable[[Image], Read],
    process: Callable[[list[Read]], Sequence[T]],
    images: Iterable[Image],
    *,
    total: int | None = None,
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
    key_of: Callable[[Image], bytes | None] | None = None,
    stage: str = "Describing images",
) -> Iterator[T | Skipped]:
    """Read each image, and process them in batches.

    Args:
        read: Raises `CovariaError` for an image that cannot be used.
        process: From up to `batch_size` images, as read, to one result for each.
        images: Paths, or `StoredImage` objects. They are taken once, a few ahead of the results.
        total: How many there are, if `images` has no length.
        batch_size: A network's last bits depend on its batch, so none is computed in part.
        workers: A number of threads, or an executor.
        progress: Called as images are finished, with the name `stage`.
        cache: Keeps each result for later runs.
        key_of: An image's key in the cache. By default its content, `read` and `process`.

    Returns:
        An iterator over each image's result in order, or `Skipped` where `read` refuses it.
    """
    remote = isinstance(workers, Executor)
    key_of = key_of or partial(content_key, settings_key(read, process) if cache else None)
    count = len(images) if isinstance(images, Sized) else total or 0
    finished = cached_groups(
        partial(_process_batches, read, process, batch_size, workers != 1),
        _groups(iter(images), count, batch_size, remote),
        partial(decoded_key, key_of),
        cache,
        workers,
        task_of=lambda lacking: [image.absolute() for image in lacking],
        batch_size=batch_size,
        worth_keeping=lambda outcome: not isinstance(outcome, Skipped),
    )

    def outcomes() -> Iterator[T | Skipped]:
        for image, outcome in chain.from_iterable(finished):
            if isinstance(outcome, Skipped):
                if remote:
                    _require_unreadable_here(read, image, outcome.reason)
                outcome = _skipped(image, outcome.reason)  # by the caller's own name for it
            yield outcome

    return tracked(outcomes(), stage, count, progress)


def decoded_key[T](key_of: Callable[[T], bytes | None], image: T) -> bytes | None:
    """Return `key_of(image)` joined with the decoder's version, on which every result depends."""
    key = key_of(image)
    return key and settings_key(key, decoding.VERSION)


def room_for_images(images: Sequence[object]) -> AbstractContextManager[None]:
    """Return a context that waits until memory has room to work on the largest of the images."""
    return room_for(_BYTES_A_PIXEL * max(map(_pixel_count, images)))


def _pixel_count(image: Any) -> int:
    try:
        if isinstance(image, str | os.PathLike):
            return math.prod(decoding.image_size(image))
        return image.pixel_count() if hasattr(image, "pixel_count") else 0
    except (CovariaError, OSError):  # Reading it will say why.
        return 0


def _byte_size(image: Path | StoredImage) -> int:
    try:
        return image.stat().st_size if isinstance(image, Path) else image.byte_size()
    except OSError:
        return 0


def _groups[Image: Path | StoredImage](
    images: Iterator[Image], count: int, batch_size: int, remote: bool
) -> Iterator[list[Image]]:
    """The images of each task, in whole batches."""
    most = min(_MOST_IMAGES_A_TASK, count // _FEWEST_TASKS) if remote else 1
    group: list[Image] = []
    size = 0
    for batch in batched(images, batch_size):
        group += batch
        size += sum(map(_byte_size, batch)) if remote else 0
        if len(group) >= most or size >= _MOST_FILE_BYTES_A_TASK:
            yield group
            group, size = [], 0
    if group:
        yield group


def _process_batches[Image: Path | StoredImage, Read, T](
    read: Callable[[Image], Read],
    process: Callable[[list[Read]], Sequence[T]],
    batch_size: int,
    shares_memory: bool,
    images: list[Image],
) -> list[T | Skipped]:
    outcomes = []
    for start in range(0, len(images), batch_size):
        batch = images[start : start + batch_size]
        with room_for_images(batch) if shares_memory else nullcontext():
            outcomes += _process_batch(read, process, batch)
    return outcomes


def _process_batch[Image: Path | StoredImage, Read, T](
    read: Callable[[Image], Read],
    process: Callable[[list[Read]], Sequence[T]],
    images: Sequence[Image],
) -> list[T | Skipped]:
    outcomes = [_read_or_skip(read, image) for image in images]
    usable = [outcome for outcome in outcomes if not isinstance(outcome, Skipped)]
    results = iter(process(usable) if usable else [])
    return [outcome if isinstance(outcome, Skipped) else next(results) for outcome in outcomes]


def _read_or_skip[Image: Path | StoredImage, Read](
    read: Callable[[Image], Read], image: Image
) -> Read | Skipped:
    try:
        return read(image)
    except decoding.UnreadableImageError as error:
        return _skipped(image, error.reason)
    except CovariaError as error:
        return _skipped(image, str(error))


def _skipped(image: Path | StoredImage, reason: str) -> Skipped:
    return Skipped(image if isinstance(image, Path) else image.path, reason)


def _require_unreadable_here[Image: Path | StoredImage](
    read: Callable[[Image], object], image: Any, reason: str
) -> None:
    """A worker that lacks the images must not shrink the collection."""
    image = image.absolute()
    path = _skipped(image, reason).path
    require(
        isinstance(_read_or_skip(read, image), Skipped),
        f"a worker cannot read {path} ({reason}); each needs the images at the same path",
    )

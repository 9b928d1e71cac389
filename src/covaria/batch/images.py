"""Read and process many images, and go on past those that cannot be read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from covaria.batch.files import Skipped
from covaria.batch.progress import Progress, silent, tracked
from covaria.errors import CovariaError
from covaria.parallel import Workers, map_tasks

Read = TypeVar("Read")
T = TypeVar("T")


def map_images(
    read: Callable[[Path], Read],
    process: Callable[[list[Read]], Sequence[T]],
    paths: Sequence[Path],
    *,
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
) -> Iterator[T | Skipped]:
    """Yield each path's result in order, or `Skipped` where `read` refuses the file.

    `process` takes up to `batch_size` images and returns one result for each.
    """
    batches = (paths[start : start + batch_size] for start in range(0, len(paths), batch_size))
    results = map_tasks(partial(_process_batch, read, process), batches, workers)
    return tracked(chain.from_iterable(results), "Describing images", len(paths), progress)


def _process_batch(
    read: Callable[[Path], Read],
    process: Callable[[list[Read]], Sequence[T]],
    paths: Sequence[Path],
) -> list[T | Skipped]:
    outcomes = [_read_or_skip(read, path) for path in paths]
    images = [outcome for outcome in outcomes if not isinstance(outcome, Skipped)]
    results = iter(process(images) if images else [])
    return [outcome if isinstance(outcome, Skipped) else next(results) for outcome in outcomes]


def _read_or_skip(read: Callable[[Path], Read], path: Path) -> Read | Skipped:
    try:
        return read(path)
    except CovariaError as error:
        return Skipped(path, str(error).removeprefix(f"cannot read {path}: "))

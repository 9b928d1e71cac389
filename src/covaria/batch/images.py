"""Read and process many images, and go on past those that cannot be read."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from covaria.errors import CovariaError, require
from covaria.files.folders import Skipped
from covaria.runtime.cache import Cache, recall, remember
from covaria.runtime.memory import sharing_memory
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_jobs

Read = TypeVar("Read")
T = TypeVar("T")
KeyOf: TypeAlias = Callable[[Path], bytes | None]
# For each image of a batch that is to be computed, its position and its key.
_Batch: TypeAlias = dict[int, bytes | None]

# Sending a task to another process costs as much as a small image, so one task takes several.
_MOST_IMAGES_A_TASK = 32
_MOST_FILE_BYTES_A_TASK = 1_000_000
_FEWEST_TASKS = 32


def map_images(
    read: Callable[[Path], Read],
    process: Callable[[list[Read]], Sequence[T]],
    paths: Sequence[Path],
    *,
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
    key_of: KeyOf = lambda path: None,
) -> Iterator[T | Skipped]:
    """Yield each path's result in order, or `Skipped` where `read` refuses the file.

    `process` takes up to `batch_size` images and returns one result for each. `key_of` gives the
    key of a file's result in the cache, or None.
    """
    remote = isinstance(workers, Executor)

    def job(batches: list[range]) -> tuple[tuple[dict[int, Any], list[_Batch]], Any]:
        keys = {row: key_of(paths[row]) if cache else None for rows in batches for row in rows}
        results = {row: recall(cache, key) for row, key in keys.items()}
        # A network's last bits depend on its batch, so a batch is computed whole or not at all.
        open_batches = [rows for rows in batches if any(results[row] is None for row in rows)]
        task = [[paths[row].absolute() for row in rows] for rows in open_batches]
        return (results, [{row: keys[row] for row in rows} for rows in open_batches]), task or None

    def outcomes() -> Iterator[T | Skipped]:
        jobs = map(job, _tasks(paths, batch_size, remote))
        work = partial(_process_batches, read, process)
        for (results, batches), computed in map_jobs(work, jobs, workers):
            for keys, batch in zip(batches, computed or (), strict=True):
                results.update(zip(keys, batch, strict=True))
                keep(keys, results)
            yield from results.values()

    def keep(keys: _Batch, results: dict[int, Any]) -> None:
        fresh = {}
        for row, key in keys.items():
            if isinstance(results[row], Skipped):
                results[row] = Skipped(paths[row], results[row].reason)
                if remote:
                    _require_unreadable_here(read, results[row])
            elif key and key == key_of(paths[row]):  # or else the file has changed meanwhile
                fresh[key] = results[row]
        remember(cache, fresh)

    return tracked(outcomes(), "Describing images", len(paths), progress)


def _tasks(paths: Sequence[Path], batch_size: int, remote: bool) -> Iterator[list[range]]:
    most = min(_MOST_IMAGES_A_TASK, len(paths) // _FEWEST_TASKS) if remote else 1
    batches, size = [], 0
    for start in range(0, len(paths), batch_size):
        batches.append(range(start, min(start + batch_size, len(paths))))
        with suppress(OSError):
            size += sum(paths[row].stat().st_size for row in batches[-1]) if remote else 0
        if len(batches) * batch_size >= most or size >= _MOST_FILE_BYTES_A_TASK:
            yield batches
            batches, size = [], 0
    if batches:
        yield batches


def _process_batches(
    read: Callable[[Path], Read],
    process: Callable[[list[Read]], Sequence[T]],
    batches: list[list[Path]],
) -> list[list[T | Skipped]]:
    return [_process_batch(read, process, paths) for paths in batches]


@sharing_memory()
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


def _require_unreadable_here(read: Callable[[Path], object], skipped: Skipped) -> None:
    """A worker that lacks the images must not shrink the collection."""
    path = skipped.path.absolute()
    require(
        isinstance(_read_or_skip(read, path), Skipped),
        f"a worker cannot read {path} ({skipped.reason}); each needs the images at the same path",
    )

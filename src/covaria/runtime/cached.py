"""The one cached map: recall what the cache holds, compute the rest on the workers, store it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from covaria.runtime.cache import Cache, recall, remember
from covaria.runtime.tasks import Workers, map_jobs


class _Group[Item](NamedTuple):
    """What stays on the caller's thread while a group's task runs."""

    items: Sequence[Item]
    keys: list[bytes | None]
    results: list[Any]
    lacking: list[int]


def cached_groups[Result, Item](
    compute: Callable[[Any], Sequence[Result]],
    groups: Iterable[Sequence[Item]],
    key_of: Callable[[Item], bytes | None],
    cache: Cache | None,
    workers: Workers = 1,
    *,
    task_of: Callable[[list[Item]], Any] = list,
    batch_size: int = 1,
    worth_keeping: Callable[[Result], bool] = lambda result: True,
) -> Iterator[list[tuple[Item, Result]]]:
    """Compute what the cache lacks of each group of items, as one task.

    Args:
        compute: From a task to one result, never None, for each of its items.
        groups: Read only a few groups ahead of the results.
        key_of: An item's key, or None if its result must not be cached.
        cache: Each group is stored as it finishes, so a stopped run resumes there.
        workers: A number of threads, or an executor.
        task_of: Makes the task from the items that are lacking, on the caller's thread.
        batch_size: Each run of this many items in a group is computed whole or not at all.
        worth_keeping: False for a result that should be computed again next time.

    Returns:
        An iterator over the groups, in order: each item with its result.
    """

    def job(items: Sequence[Item]) -> tuple[_Group[Item], Any]:
        keys = [key_of(item) if cache else None for item in items]
        results = [recall(cache, key) for key in keys]
        open_batches = {at // batch_size for at, result in enumerate(results) if result is None}
        lacking = [at for at in range(len(items)) if at // batch_size in open_batches]
        task = task_of([items[at] for at in lacking]) if lacking else None
        return _Group(items, keys, results, lacking), task

    for group, computed in map_jobs(compute, map(job, groups), workers):
        fresh = {}
        for at, result in zip(group.lacking, computed or (), strict=True):
            group.results[at] = result
            key = group.keys[at]
            # The key is taken again, since a file may have changed while it was read.
            if key and worth_keeping(result) and key == key_of(group.items[at]):
                fresh[key] = result
        remember(cache, fresh)
        yield list(zip(group.items, group.results, strict=True))


def cached_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    key_of: Callable[[Item], bytes | None],
    cache: Cache | None,
    workers: Workers = 1,
) -> Iterator[Result]:
    """Yield `function(item)` in order, with one task for each item that the cache lacks."""
    groups = ([item] for item in items)
    for [(_, result)] in cached_groups(partial(_each, function), groups, key_of, cache, workers):
        yield result


def cached_value[Result](
    cache: Cache | None, key: bytes | None, compute: Callable[[], Result]
) -> Result:
    """Return what the cache holds under the key, or else compute it on this thread and store it."""
    (result,) = cached_map(lambda _: compute(), [key], lambda _: key, cache)
    return result


def _each[Item, Result](function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [function(item) for item in items]

"""Run a list of tasks on threads, or on any `concurrent.futures` executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeAlias, TypeVar

from covaria.errors import require_count

Task = TypeVar("Task")
Result = TypeVar("Result")
Workers: TypeAlias = int | Executor

_TASKS_AHEAD_PER_THREAD = 4
_TASKS_AHEAD_ON_EXECUTOR = 256


def map_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: Workers = 1
) -> Iterator[Result]:
    """Yield `function(task)` in task order, so that results never depend on the workers."""
    if isinstance(workers, Executor):
        yield from _map_ahead(workers, function, tasks, _TASKS_AHEAD_ON_EXECUTOR)
        return
    require_count("workers", workers)
    if workers == 1:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from _map_ahead(pool, function, tasks, _TASKS_AHEAD_PER_THREAD * workers)


def _map_ahead(
    executor: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], ahead: int
) -> Iterator[Result]:
    # Executor.map would submit every task at once and hold every unread result.
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()

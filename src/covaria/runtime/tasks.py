"""Run a list of tasks on threads, or on any `concurrent.futures` executor."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from covaria.errors import require_count

type Workers = int | Executor

_TASKS_AHEAD_PER_THREAD = 4
_TASKS_AHEAD_ON_EXECUTOR = 256
_MOST_JOBS_WAITING = 4096


class Remote(Executor, ABC):
    """An executor that knows its size, and can keep data where its tasks run."""

    @property
    @abstractmethod
    def threads(self) -> int:
        """How many tasks run at once."""

    @abstractmethod
    def share(self, value: object) -> Any:
        """Send a value once, and return what stands for it as an item of a task's tuple."""


class _Threads(ThreadPoolExecutor):
    """Works on the caller's thread where a limit on processes allows no further one."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        unclaimed = threading.Lock()

        def run() -> None:
            if unclaimed.acquire(blocking=False) and future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments, **named))
                except BaseException as error:
                    future.set_exception(error)

        try:
            super().submit(run)
        except RuntimeError:  # The task is queued even so, and the first to claim it runs it.
            run()
        return future


def thread_count(workers: Workers) -> int | None:
    """Return how many tasks run at once, or None if that is unknown."""
    if isinstance(workers, Executor):
        return workers.threads if isinstance(workers, Remote) else None
    require_count("workers", workers)
    return workers


def map_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: Workers = 1
) -> Iterator[Result]:
    """Yield `function(task)` in task order, so that results never depend on the workers."""
    for _, result in map_jobs(function, ((None, task) for task in tasks), workers):
        yield result


def map_jobs[Task, Result, Note](
    function: Callable[[Task], Result], jobs: Iterable[tuple[Note, Task | None]], workers: Workers
) -> Iterator[tuple[Note, Any]]:
    """As `map_tasks`, for pairs of a note, which stays here, and a task, which may be None.

    Returns:
        An iterator over each note with its task's result, or with None.
    """
    threads = thread_count(workers)
    if isinstance(workers, Executor):
        yield from _map_ahead(workers, function, jobs, workers)
    elif threads == 1:
        yield from ((note, None if task is None else function(task)) for note, task in jobs)
    else:
        pool = _Threads(threads)
        try:
            yield from _map_ahead(pool, function, jobs, workers)
        except Exception:
            pool.shutdown()
            raise
        finally:
            pool.shutdown(wait=False)  # Ctrl-C must not wait for a long task, or for the compiler.


def _map_ahead[Task, Result, Note](
    executor: Executor,
    function: Callable[[Task], Result],
    jobs: Iterable[tuple[Note, Task | None]],
    workers: Workers,
) -> Iterator[tuple[Note, Result | None]]:
    # Executor.map would submit every task at once and hold every unread result.
    pending: deque[tuple[Note, Future[Result] | None]] = deque()
    submitted = 0

    def is_full() -> bool:
        threads = thread_count(workers)  # Asked each time: a cluster may grow.
        ahead = _TASKS_AHEAD_PER_THREAD * threads if threads else _TASKS_AHEAD_ON_EXECUTOR
        return submitted >= ahead or len(pending) >= max(ahead, _MOST_JOBS_WAITING)

    def oldest() -> tuple[Note, Result | None]:
        nonlocal submitted
        note, future = pending.popleft()
        submitted -= future is not None
        return note, future.result() if future else None

    try:
        for note, task in jobs:
            pending.append((note, None if task is None else executor.submit(function, task)))
            submitted += task is not None
            while pending and (pending[0][1] is None or pending[0][1].done() or is_full()):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            if future:
                future.cancel()

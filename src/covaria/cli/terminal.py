"""Progress bars and tables. Imports Rich, so commands import this module inside `run`."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table

from covaria.files.unfinished import if_abandoned
from covaria.runtime.progress import Progress

# The pause between a stage's lines in a log doubles, from the first to the second.
_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 60.0


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: class and file names are never markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress_bars() -> AbstractContextManager[Progress]:
    """Return a context whose progress callback draws on standard error.

    A terminal gets a bar for each stage. A file or a pipe gets a plain line now and then.
    """
    redraws = sys.stderr.isatty() and console(stderr=True).is_interactive
    return _bars() if redraws else nullcontext(_ProgressLines())


class _ProgressLines:
    def __init__(self) -> None:
        self._began: dict[str, float] = {}
        self._next_line: dict[str, float] = {}

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0 or stage not in self._began:
            self._began[stage], self._next_line[stage] = now, now + _SHORTEST_PAUSE
        if done == 0 or (done != total and now < self._next_line[stage]):
            return
        elapsed = now - self._began[stage]
        self._next_line[stage] = now + min(max(elapsed, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        line = f"{stage}: {done:,}/{total:,} after {_clock(elapsed)}"
        if done < total:
            line += f", about {_clock(elapsed * (total - done) / done)} left"
        with suppress(OSError):  # A log on a full disk must not end the work.
            print(line, file=sys.stderr, flush=True)


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


@contextmanager
def _bars() -> Iterator[Progress]:
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    stages: dict[str, rich.progress.TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            bars.start()  # Not earlier: a refusal before any work is then the only line.
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)

    def stop() -> None:
        if stages:
            bars.stop()  # This also shows the cursor again.

    try:
        with if_abandoned(stop):
            yield advance
    finally:
        stop()


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """Print a table whose first `labels` columns align left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)

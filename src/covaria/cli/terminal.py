"""Progress bars and tables. Imports Rich, so commands import this module inside `run`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table

from covaria.runtime.progress import Progress


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is: class and file names are never markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that draws one bar for each stage on standard error."""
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

    try:
        yield advance
    finally:
        if stages:
            bars.stop()


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """Print a table whose first `labels` columns align left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)

"""The covaria command. Each command is the function `run` of one module of this package.

Those modules import NumPy and the library inside `run`, so that `--help` answers at once.
"""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from itertools import chain
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from covaria import __version__
from covaria.errors import CovariaError
from covaria.runtime.limits import usable_cores
from covaria.runtime.stopping import stoppable

COMMANDS = {
    "Understand a labelled data set": ["demo", "taxonomy", "score"],
    "Match, search and reconstruct": ["match", "index", "search", "reconstruct", "extract"],
    "Compare methods": ["bench", "study", "download", "oxford"],
    "Housekeeping": ["cache"],
}
"""By task, in the order of the help page."""


class _CommandsByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, names in COMMANDS.items():
            commands: list[Any] = [self.get_command(ctx, name) for name in names]
            with formatter.section(task):
                formatter.write_dl([(one.name, one.help.splitlines()[0]) for one in commands])


app = typer.Typer(
    cls=_CommandsByTask,
    epilog="Start with: covaria demo --out demo. Each command has its own --help.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"covaria {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _covaria(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Understand image data sets, and match, search and reconstruct photographs."""
    if context.invoked_subcommand is None:
        print(context.get_help())


for _name in chain(*COMMANDS.values()):
    _module = import_module(f"covaria.cli.{_name}")
    app.command(_name, context_settings=getattr(_module, "CONTEXT", None))(_module.run)


# Typer's releases give the base class of mistakes in usage different names.
_UsageError: Any = [kind for kind in typer.BadParameter.__mro__ if hasattr(kind, "format_message")][
    -1
]


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up for each line: Rich replaces sys.stderr while it shows a bar.
        with suppress(OSError):  # A log on a full disk must not end the work.
            print(record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit.

    The status is 1 for bad input, 2 for bad usage, 130 for Ctrl-C and 143 for SIGTERM.
    """
    if arguments is None:
        _set_up_the_process()
    logger, notices = logging.getLogger("covaria"), _Notices()
    logger.addHandler(notices)
    try:
        with stoppable(owns_process=arguments is None):
            status = _run(arguments)
        sys.exit(status)
    except _UsageError as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except CovariaError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; try fewer --workers, or smaller images")
    except typer.Abort as error:  # Typer's name for an EOFError.
        _fail(f"a file ends too soon: {error.__cause__}")
    finally:
        logger.removeHandler(notices)


def _run(arguments: Sequence[str] | None) -> int:
    status = app(arguments, prog_name="covaria", standalone_mode=False) or 0
    if status == 128 + signal.SIGINT:  # Typer has caught it.
        raise KeyboardInterrupt
    return status


def _set_up_the_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class may have any name, and JSON is UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", line_buffering=True)
    # BLAS and OpenMP would start a thread for each core of the machine, whatever the limits.
    if (cores := usable_cores()) != os.cpu_count():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))


def _fail(message: str, status: int = 1) -> NoReturn:
    print("covaria:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)

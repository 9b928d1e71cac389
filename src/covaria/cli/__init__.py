"""The covaria command. Each command is the function `run` of one module of this package.

Those modules import NumPy and the library inside `run`, so that `--help` answers at once.
"""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from covaria import __version__
from covaria.errors import CovariaError

COMMANDS: list[str] = [
    # In the order of the help page.
    "demo",
    "taxonomy",
    "score",
    "study",
    "bench",
    "download",
    "extract",
    "match",
    "oxford",
    "cache",
]

app = typer.Typer(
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
    """Affine-covariant local features, their benchmarks, and class trees of image collections."""
    if context.invoked_subcommand is None:
        print(context.get_help())


for _name in COMMANDS:
    _module = import_module(f"covaria.cli.{_name}")
    app.command(_name, context_settings=getattr(_module, "CONTEXT", None))(_module.run)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up for each line: Rich replaces sys.stderr while it shows a bar.
        print(record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: with 1 for bad input, 2 for bad usage and 130 for Ctrl-C."""
    if arguments is None:
        _set_up_the_process()
    logger, notices = logging.getLogger("covaria"), _Notices()
    logger.addHandler(notices)
    try:
        sys.exit(app(arguments, prog_name="covaria", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except CovariaError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    finally:
        logger.removeHandler(notices)


def _set_up_the_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class may have any name, and JSON is UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # The libraries' objects live as long as the process, so searching them finds no garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(message: str, status: int = 1) -> NoReturn:
    print("covaria:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)

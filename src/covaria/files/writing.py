"""Write results whole or not at all. Enter these contexts before long work, to fail early."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from covaria.files.drafts import draft_folder, exclusive, made_folder
from covaria.files.names import as_unicode
from covaria.files.record import RECORD_NAME, entries_of, read_record, recorded_kind, write_record
from covaria.files.replacing import FileKind, exists, require_replaceable
from covaria.files.unfinished import publishing

type PathLike = str | os.PathLike[str]


@contextmanager
def whole_file(path: PathLike, kind: FileKind) -> Iterator[Path]:
    """Yield a draft path of the same name. If the block succeeds, the draft replaces `path`.

    A file that is there must be of the same `kind`. A link is followed, and permissions are kept.
    """
    named = Path(path)
    require_replaceable(named, kind)
    target = Path(os.path.realpath(named))
    with draft_folder(target.parent, named) as drafts:
        draft = drafts / named.name
        yield draft
        require_replaceable(named, kind)  # Another program may have written it meanwhile.
        with suppress(OSError):
            shutil.copymode(target, draft)
        with publishing(named):
            draft.replace(target)


@contextmanager
def result_folder(out: PathLike, command: str, names: Iterable[str]) -> Iterator[Path]:
    """Yield a draft folder. If the block succeeds, its files called `names` move into `out`.

    A file of one of these names that is there must be an unchanged result of the same `command`.
    It is removed if this run writes none of its name.
    """
    folder, names = Path(out), list(dict.fromkeys(names))
    with draft_folder(folder) as drafts:
        with exclusive(folder / RECORD_NAME, wait=True):
            _earlier_results(folder, command, names)
        yield drafts
        with exclusive(folder / RECORD_NAME, wait=True), publishing(folder):
            _publish(drafts, folder, command, names)


def check_result_folder(out: PathLike, command: str, names: Iterable[str]) -> None:
    """Raise what entering `result_folder` would raise, and change nothing."""
    folder = Path(out)
    with draft_folder(folder), exclusive(folder / RECORD_NAME, wait=True):
        _earlier_results(folder, command, names)


def json_text(value: object) -> str:
    """Plain data as indented JSON, with null for NaN."""
    defined = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return as_unicode(json.dumps(defined, indent=2, ensure_ascii=False)) + "\n"


def _earlier_results(folder: Path, command: str, names: Iterable[str]) -> list[str]:
    """Those of the names that are taken, once it is certain that they may be replaced."""
    kind = recorded_kind(folder, command)
    taken = [name for name in names if exists(folder / name)]
    for name in taken:
        require_replaceable(folder / name, kind)
    return taken


def _publish(drafts: Path, folder: Path, command: str, names: list[str]) -> None:
    """Move the drafts into the folder. After a failure, every move is taken back."""
    earlier = _earlier_results(folder, command, names)
    written = [name for name in names if exists(drafts / name)]
    files = read_record(folder)
    for name in names:
        files.pop(name, None)
    files |= entries_of(drafts, written, command)

    # A first record knows both sets of files, so that a run killed among the moves can be repeated.
    aside = Path(mkdtemp(dir=drafts))
    write_record(aside / "both", files=files, replaced=entries_of(folder, earlier, command))
    write_record(aside / "final", files=files)
    record = folder / RECORD_NAME
    with ExitStack() as undo:
        if record.exists():
            shutil.copy(record, aside / "first")
            undo.callback(os.replace, aside / "first", record)
        else:
            undo.callback(record.unlink, missing_ok=True)
        (aside / "both").replace(record)
        for number, name in enumerate(earlier):
            _move(folder / name, aside / str(number), undo)
        for parent in {(folder / name).parent for name in written}:
            undo.enter_context(made_folder(parent))
        for name in written:
            _move(drafts / name, folder / name, undo)
        (aside / "final").replace(record)
        undo.pop_all()


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    def move_back() -> None:
        if not exists(source):
            os.replace(target, source)  # noqa: PTH105

    undo.callback(move_back)  # First, since Ctrl-C can come between any two lines.
    source.replace(target)

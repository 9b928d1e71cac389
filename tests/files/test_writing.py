import errno
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from covaria import CovariaError
from covaria.files.replacing import text_kind
from covaria.files.writing import result_folder, whole_file

TABLE = text_kind("a table", "a,b")


def write(out, text, kind="test", names=("a.csv",)):
    with result_folder(out, kind, ["a.csv", "b.csv"]) as drafts:
        for name in names:
            (drafts / name).write_text(text)


def test_a_rerun_replaces_its_own_results_and_leaves_no_stale_one(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "first", names=("a.csv", "b.csv"))
    write(tmp_path, "second")
    visible = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert visible == {"a.csv": "second", "notes.txt": "mine"}


@pytest.mark.parametrize("earlier", [None, "test", "another"])
def test_other_files_are_never_replaced(tmp_path, earlier):
    if earlier:
        write(tmp_path, "mine" if earlier == "another" else "before an edit", earlier)
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(CovariaError, match=r"a\.csv is not an unchanged result"):
        result_folder(tmp_path, "test", ["a.csv"]).__enter__()
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_failure_leaves_nothing_behind(tmp_path):
    def interrupted():
        with whole_file(tmp_path / "new" / "deep" / "a.csv", TABLE) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_unwritable_folder_is_found_on_entry(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(CovariaError, match="cannot write into"):
        result_folder(tmp_path / out, "test", ["a.csv"]).__enter__()


@pytest.mark.parametrize("moves", range(6))
def test_a_failure_among_the_moves_takes_them_all_back(tmp_path, monkeypatch, moves):
    write(tmp_path, "first", names=("a.csv", "b.csv"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    left, replace = iter(range(moves)), Path.replace

    def replace_or_fail(source, target):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(CovariaError, match="No space left"):
        write(tmp_path, "second", names=("a.csv", "b.csv"))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_runs_at_the_same_time_leave_one_whole_set_and_a_true_record(tmp_path):
    out = tmp_path / "out"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: write(out, str(run), names=("a.csv", "b.csv")), range(12)))
    assert (out / "a.csv").read_text() == (out / "b.csv").read_text()
    write(out, "again")
    assert sorted(os.listdir(out)) == [".covaria-results.json", "a.csv"]  # noqa: PTH208


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("a,b")
    real.chmod(0o600)
    link.symlink_to(real)
    with whole_file(link, TABLE) as draft:
        draft.write_text("a,b,c")
    assert (link.is_symlink(), real.read_text()) == (True, "a,b,c")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_file_system_without_locks_can_be_written(tmp_path, monkeypatch):
    def no_locks(*arguments, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.FileLock.acquire", no_locks)
    write(tmp_path, "first")
    assert (tmp_path / "a.csv").read_text() == "first"

import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from covaria import Cache, Pairing, extract_files
from covaria.files.writing import result_folder
from covaria.matching.many import pair

# The command, which sends itself a signal inside the transaction that stores one entry.
STOPPING = """
import itertools, os, sys
import diskcache
from covaria.cli import main

number, entry, *arguments = sys.argv[1:]
store, calls = diskcache.Cache.set, itertools.count(1)

def store_and_stop(*given):
    store(*given)
    if next(calls) == int(entry):
        os.kill(os.getpid(), int(number))

diskcache.Cache.set = store_and_stop
main(arguments)
"""


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_and_gives_the_same_bytes(classes, tmp_path, command):
    arguments = ["taxonomy", classes, "--measure", "associations", "--out", tmp_path / "out"]
    assert command(*arguments, "--no-cache").status == 0
    expected = contents(tmp_path / "out")
    # Ctrl-C among the 12 images, then a kill among the cells of their pairs.
    for number, entry, status, kept in [(signal.SIGINT, 6, 130, 5), (signal.SIGKILL, 10, -9, 12)]:
        program = [sys.executable, "-c", STOPPING, number.value, entry, *arguments]
        stopped = subprocess.run(list(map(str, program)), capture_output=True, text=True)
        assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False)
        assert Cache().usage().entries == kept
        assert contents(tmp_path / "out") == expected
    assert command(*arguments).status == 0
    assert contents(tmp_path / "out") == expected


def write(folder, text):
    with result_folder(folder, "test", "ab") as drafts:
        for name in "ab":
            (drafts / name).write_text(text)


@pytest.mark.parametrize("moves", range(4))
def test_a_run_that_ends_among_its_moves_can_be_repeated(tmp_path, monkeypatch, moves):
    write(tmp_path, "first")
    left, replace = iter(range(moves)), Path.replace

    def replace_or_end(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        replace(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_or_end)
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, "second")
    write(tmp_path, "third")
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == "third"


def test_a_full_disk_leaves_earlier_results(classes, tmp_path, command, monkeypatch):
    arguments = "extract", classes / "ant", "--out", tmp_path / "out"
    command(*arguments)
    earlier = contents(tmp_path / "out")

    def full(*given, **named):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numpy.savez", full)
    failed = command(*arguments, "--max-features", 5)
    assert (failed.status, "No space left" in failed.err.splitlines()[-1]) == (1, True)
    assert contents(tmp_path / "out") == earlier


@pytest.mark.parametrize("context", ["result_folder('.', 'test', 'a')", "whole_file('a', None)"])
def test_the_drafts_of_a_killed_run_are_removed_and_those_of_a_live_one_kept(tmp_path, context):
    def run(block):
        program = f"from covaria.files.writing import *\nwith {context} as draft: {block}"
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)

    with result_folder(tmp_path, "test", "c") as live:
        run("os._exit(0)")
        assert len(list(tmp_path.iterdir())) == 2
        run("draft.touch()")
        assert [path for path in tmp_path.iterdir() if path.is_dir()] == [live]


def test_stopped_matching_resumes_from_the_cache(classes, tmp_path, monkeypatch):
    calls, search = [], pair._search
    monkeypatch.setattr(pair, "_search", lambda *given: calls.append(1) or search(*given))

    def stop(stage, done, total):
        if stage == "Matching pairs" and done >= 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract_files(classes, tmp_path / "a.db", pairing=Pairing(), cache=True, progress=stop)
    assert 15 <= len(calls) < 66
    resumed = extract_files(classes, tmp_path / "a.db", pairing=Pairing(), cache=True)
    assert len(calls) == 66
    assert resumed.matches == extract_files(classes, tmp_path / "b.db", pairing=Pairing()).matches

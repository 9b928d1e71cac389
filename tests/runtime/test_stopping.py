"""Real signals to real processes."""

import re
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# A command that has drafts, says "ready", and then does something that never ends.
COMMAND = """
import hashlib, signal, sys, threading, time
from covaria import cli
from covaria.files.writing import result_folder
from covaria.runtime.extras import import_extra
from covaria.runtime.tasks import map_tasks

def ready():
    print("ready", flush=True)

def compiled_code(*_):  # It releases the GIL and never looks for signals, as a kernel does.
    ready()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

def python_code():
    ready()
    while True:
        time.sleep(0.01)

class Finaliser:
    def __del__(self):
        python_code()

def swallowing():
    try:
        python_code()
    except BaseException:
        time.sleep(600)

def converting():
    try:
        python_code()
    except KeyboardInterrupt:
        raise RuntimeError("no compiled object yet")

@cli.app.command()
def work():
    {before}
    with result_folder("new/out", "test", ["a"]) as drafts:
        (drafts / "a").write_text("half")
        {work}
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""
NOTHING = "covaria: stopped. No output was changed. No new results were kept.\n"


def stopped(folder, number, work, before="pass", pause=0.05):
    program = [sys.executable, "-c", COMMAND.format(work=work, before=before), "work"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, cwd=folder, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            time.sleep(pause)
            process.send_signal(number)
            # The work would take minutes, so the limit need not be tight.
            return process.communicate(timeout=20)[1], process.returncode
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("work", "name"),
    [
        ("python_code()", "SIGINT"),
        ("python_code()", "SIGTERM"),
        ("compiled_code()", "SIGINT"),
        ("list(map_tasks(compiled_code, [1], workers=2))", "SIGTERM"),
        ("Finaliser()", "SIGINT"),
        ("swallowing()", "SIGTERM"),
        ("converting()", "SIGINT"),
    ],
)
def test_any_stage_stops_with_one_line_and_no_drafts(tmp_path, work, name):
    number = getattr(signal, name)
    assert stopped(tmp_path, number, work) == (NOTHING, 128 + number)
    assert not [*tmp_path.iterdir()]


def test_pycolmap_does_not_seize_the_signals(tmp_path):
    pytest.importorskip("pycolmap")
    before = "import_extra('pycolmap', 'colmap')"
    assert stopped(tmp_path, signal.SIGTERM, "python_code()", before) == (NOTHING, 143)


def test_the_line_says_what_was_kept(tmp_path):
    before = """
    from covaria.runtime.cache import Cache, remember
    remember(Cache(), {b"a": 1, b"b": 2})
    with result_folder("first", "test", ["a"]) as drafts:
        (drafts / "a").write_text("whole")
    """
    line, _ = stopped(tmp_path, signal.SIGINT, "compiled_code()", before)
    assert re.fullmatch(r"covaria: stopped. Finished: first. The cache kept 2 new .*\n", line)
    assert (tmp_path / "first/a").read_text() == "whole"


def test_the_first_compile_can_be_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    before = "import covaria, numpy; extract = covaria.extract"
    work = "ready(); extract(numpy.random.default_rng(0).random((64, 64)), workers=2)"
    lines, status = stopped(tmp_path, signal.SIGINT, work, before, pause=0.5)
    assert (re.sub("Compiling kernels.*\n", "", lines), status) == (NOTHING, 130)
    assert not (tmp_path / "new").exists()


def test_a_stop_while_the_commands_load(tmp_path):
    (tmp_path / "typer.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)")
    program = [sys.executable, "-m", "covaria", "--help"]  # It finds that module first.
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.stderr, done.returncode) == (NOTHING, 143)

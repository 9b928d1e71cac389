import subprocess
import sys

import pytest

from covaria import CovariaError, cli


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "covaria", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Usage: covaria" in done.stdout
    assert not imported & {"numpy", "numba", "matplotlib", "PIL", "rich.console"}


def test_a_usage_mistake_is_one_line(command):
    done = command("--no-such-option")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "--no-such-option" in done.err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (CovariaError("no [bold]class\nhere"), 1, "covaria: no [bold]class here\n"),
        (PermissionError(13, "Permission denied", "x"), 1, "covaria: x: Permission denied\n"),
        (
            KeyboardInterrupt(),
            130,
            "covaria: stopped. No output was changed. No new results were kept.\n",
        ),
    ],
)
def test_failures_give_no_traceback(command, monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.setattr(cli.app, "registered_commands", [])
    cli.app.command("fail")(fail)
    done = command("fail")
    assert (done.status, done.err) == (status, message)


@pytest.mark.parametrize(
    ("line", "completions"),
    [
        ("ex", ["extract"]),
        ("match --max-", ["--max-features", "--max-size"]),
        ("extract --detector hes", ["hessian-laplace", "hessian-affine"]),
    ],
)
def test_bash_completes_commands_options_and_methods(command, monkeypatch, line, completions):
    monkeypatch.setenv("_COVARIA_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"covaria {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    assert command().out.split() == completions


def test_names_are_printed_as_utf_8_whatever_the_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "tree.nwk").write_text("(猫,café);", encoding="utf-8")
    (tmp_path / "model.csv").write_text("true,predicted\n猫,café\n", encoding="utf-8")
    words = [sys.executable, "-m", "covaria", "score", "model.csv", "--reference", "tree.nwk"]
    assert "猫" in subprocess.check_output(words, cwd=tmp_path, encoding="utf-8")


def test_help_lists_every_command_under_its_task(command):
    sections = dict(part.split(":\n", 1) for part in command("--help").out.split("\n\n")[2:-1])
    assert "  taxonomy  " in sections["Understand a labelled data set"]
    assert "  reconstruct  " in sections["Match, search and reconstruct"]
    assert not any("..." in text for text in sections.values())

"""The manual's examples run, and the API reference is current.

A page's Python blocks run in order, in one namespace, in a folder of sample files. A shell block
runs if `<!-- run -->` stands on the line above it, or `<!-- run: MODULE -->` if it needs an extra.
A Python block below `<!-- not run: WHY -->` is only compiled.
"""

import re
import runpy
import shlex
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image
from skimage.data import astronaut

from covaria.benchmark import rendered_scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
EXTRAS = ("poselib", "pycolmap", "h5py", "kornia", "torch", "pyhesaff", "dask", "transformers")


def examples(page):
    """Each block's marker, language and code. Blank lines in front keep the line numbers true."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        marker, language, code = block.groups("")
        if language == "python" or marker.startswith("run"):
            yield marker, language, "\n" * text.count("\n", 0, block.start(3)) + code


@contextmanager
def noting_absent_extras(absent):
    try:
        yield
    except (ModuleNotFoundError, ValueError) as error:
        missing = [name for name in EXTRAS if name in str(error) and not find_spec(name)]
        if not missing:
            raise
        absent.update(missing)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(astronaut()[:300, 60:380]).save("photo.jpg")
    rendered_scene("photos", views=5, sweep=37)
    namespace, absent = {"__name__": "example"}, set()
    for marker, language, code in examples(page):
        if language == "python":
            program = compile(code, page, "exec")
            if not marker.startswith("not run"):
                with noting_absent_extras(absent):
                    exec(program, namespace)
        elif missing := [name for name in marker.split()[1:] if not find_spec(name)]:
            absent.update(missing)
        else:
            for line in code.replace("\\\n", "").strip().splitlines():
                program, *arguments = shlex.split(line, comments=True)
                done = command(*arguments)
                assert (program, done.status) == ("covaria", 0), f"{line}\n{done.err}"
    if absent:
        pytest.skip(f"the other examples ran; these need {', '.join(sorted(absent))}")


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_api_reference.py"))
    current = script["PAGE"].read_text(encoding="utf-8") == script["reference"]()
    assert current, "run: python scripts/write_api_reference.py"

"""The manual's examples run, and every public name is documented.

A page's Python blocks run in order, in one namespace. A tutorial starts in an empty folder, and any
other page in a folder of sample files. A marker on the line above a block changes what happens:

    <!-- run -->, <!-- run: MODULE -->   Run this shell block, if the extra's module is installed.
    <!-- not run: WHY -->                Only compile this Python block.
    <!-- file: NAME -->                  Save this block, as the reader is told to.
"""

import inspect
import pkgutil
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
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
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


def follow(page, command):
    """Do what a page says, in the current folder. Return the modules that were missing."""
    namespace, absent = {"__name__": "example"}, set()
    for marker, language, code in examples(page):
        if marker.startswith("file:"):
            Path(marker.split()[1]).write_text(code, encoding="utf-8")
        elif language == "python":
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
    return absent


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(examples(page))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    if page.parent.name != "tutorials":
        Image.fromarray(astronaut()[:300, 60:380]).save("photo.jpg")
        if "photos" in page.read_text(encoding="utf-8"):
            rendered_scene("photos", views=5, sweep=37)
    if absent := follow(page, command):
        pytest.skip(f"the other examples ran; these need {', '.join(sorted(absent))}")


def test_every_public_function_says_what_it_returns():
    packages = runpy.run_path(str(ROOT / "scripts" / "build_site.py"))["public_names"]()
    public = {name: pkgutil.resolve_name(name) for names in packages.values() for name in names}
    assert "covaria.extract" in public
    for name, value in public.items():
        # Without a docstring, a dataclass gets its signature for one.
        assert value.__doc__, name
        assert not value.__doc__.startswith(f"{value.__name__}("), name
        for function in documented_methods(value) if inspect.isclass(value) else [value]:
            has_result = function.__annotations__.get("return") is not None
            says_so = re.search(r"\b([Rr]eturn|[Yy]ield)", function.__doc__)
            assert says_so or not has_result, f"say what {function.__qualname__} returns"


def documented_methods(kind):
    members = [getattr(kind, name) for name in vars(kind) if not name.startswith("_")]
    return [
        one for one in members if (inspect.isfunction(one) or inspect.ismethod(one)) and one.__doc__
    ]

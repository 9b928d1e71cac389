"""The manual's examples run, and every public name is documented.

A page's Python blocks run in order, in one namespace. A tutorial starts in an empty folder, and any
other page in a folder of sample files. A marker on the line above a block changes what happens:

    <!-- run -->, <!-- run: MODULE -->   Run this shell block, if the extra's module is installed.
    <!-- not run: WHY -->                Only compile this Python block.
    <!-- file: NAME -->                  Save this block, as the reader is told to.
"""

import inspect
import re
import shlex
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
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
PACKAGES = [
    ".".join(stub.parent.relative_to(ROOT / "src").parts)
    for stub in sorted(ROOT.glob("src/covaria/**/__init__.pyi"))
]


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


def public_names(package):
    """The functions and classes of a package, and the documented methods of those classes."""
    module = import_module(package)
    for name in module.__all__:
        if inspect.ismodule(value := getattr(module, name)):
            continue
        yield name, value
        for title, member in vars(value).items() if inspect.isclass(value) else ():
            is_field = isinstance(member, property | cached_property)
            if inspect.isroutine(member) and member.__doc__ and not is_field and title[0] != "_":
                yield f"{name}.{title}", getattr(value, title)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_function_says_what_it_returns(package):
    for name, value in public_names(package):
        assert value.__doc__, f"{name} is public, but has no docstring"
        if inspect.isroutine(value) and not says_what_it_returns(value):
            pytest.fail(f"{name} is public, but its docstring does not say what it returns")


def says_what_it_returns(function):
    has_result = function.__annotations__.get("return") is not None
    return not has_result or re.search(r"\b([Rr]eturn|[Yy]ield)", function.__doc__)

"""Build the manual as a site in build/site, and fail on any broken link.

The pages are the repository's Markdown files at their own paths, so that one link works both there
and on the site. Only the command and API references are added, from help texts and docstrings.
"""

import inspect
import io
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from itertools import chain
from pathlib import Path

from covaria import cli

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "build" / "pages"
REFERENCE = PAGES / "docs" / "reference"
SOURCES = ["*.md", "CITATION.cff", "LICENSE", "docs/**/*.*", "benchmarks/**/*.md"]

PACKAGES = ["benchmark", "descriptors", "detectors", "formats", "taxonomy"]
# The report package exports nothing: these are imported from their own modules.
REPORT_FUNCTIONS = [
    "covaria.report.benchmark_page.benchmark_figures",
    "covaria.report.benchmark_page.write_benchmark_report",
    "covaria.report.benchmark_plots.plot_by_parameter",
    "covaria.report.benchmark_plots.plot_by_transformation",
    "covaria.report.benchmark_plots.plot_recall",
    "covaria.report.pairs.page.pair_figures",
    "covaria.report.pairs.page.write_pair_report",
    "covaria.report.pairs.plots.plot_by_angle",
    "covaria.report.pairs.plots.plot_pose_errors",
]


def public_names():
    """Each package's functions and classes by their full names, without those of `covaria`."""
    top = exported("covaria")
    names = {"covaria": list(top)}
    for package in PACKAGES:
        own = exported(f"covaria.{package}")
        names[package] = [name for name, value in own.items() if value not in top.values()]
    return names | {"report": REPORT_FUNCTIONS}


def exported(package):
    module = import_module(package)
    members = {f"{package}.{name}": getattr(module, name) for name in module.__all__}
    functions_first = sorted(members.items(), key=lambda item: inspect.isclass(item[1]))
    return {name: value for name, value in functions_first if not inspect.ismodule(value)}


def copy_pages():
    shutil.rmtree(PAGES, ignore_errors=True)
    for source in chain(*map(ROOT.glob, SOURCES)):
        copy = PAGES / source.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)


def add_commands():
    parts = [(REFERENCE / "commands.md").read_text(encoding="utf-8")]
    for task, commands in cli.COMMANDS.items():
        parts.append(f"## {task}")
        parts += [f"### covaria {name}\n\n```text\n{help_text(name)}```" for name in commands]
    write("commands.md", parts)


def help_text(command):
    with redirect_stdout(io.StringIO()) as text:
        cli.app([command, "--help"], prog_name="covaria", standalone_mode=False, terminal_width=88)
    return text.getvalue()


def add_api():
    """The names in api.md's table get their entries there, and the others a page a package."""
    page = (REFERENCE / "api.md").read_text(encoding="utf-8")
    first_cell = re.compile(r"(?<=^\| )`(\w+)`", re.MULTILINE)
    leading = [f"covaria.{name}" for name in first_cell.findall(page)]
    write("api.md", [first_cell.sub(r"[`\1`](#covaria.\1)", page), *entries(leading)])
    for package, names in public_names().items():
        title = "The rest of covaria" if package == "covaria" else f"covaria.{package}"
        rest = [name for name in names if name not in leading]
        note = "Arguments after a `*` are keyword-only."
        write(f"api-{package}.md", [f"# {title}", note, *entries(rest)])


def entries(names):
    return [f"::: {name}" for name in names]


def write(name, parts):
    (REFERENCE / name).write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    copy_pages()
    add_commands()
    add_api()
    build = [sys.executable, "-m", "zensical", "build", "--strict", "--clean"]
    sys.exit(subprocess.run(build, cwd=ROOT, check=False).returncode)

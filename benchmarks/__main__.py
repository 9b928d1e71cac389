"""Measure Covaria's speed and quality beside its peers, on the data in $COVARIA_DATA."""

import argparse
import inspect
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import areas, tables
from benchmarks.processes import in_new_process
from benchmarks.settings import BenchmarkError, configure

AREAS = [module.name for module in pkgutil.iter_modules(areas.__path__)]


def area_named(name):
    return import_module(f"{areas.__name__}.{name}")


def summary(documented):
    return inspect.getdoc(documented).splitlines()[0]


def parser_for(names):
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    choices = parser.add_subparsers(dest="area", metavar="AREA", required=True)
    for name in names:
        area = area_named(name)
        parts = {part.__name__: summary(part) for part in area.PARTS}
        options = choices.add_parser(
            name,
            help=", ".join(parts),
            description="\n".join(f"{part:<13}{text}" for part, text in parts.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add = options.add_argument
        add("parts", nargs="*", choices=list(parts), metavar="PART", help="by default, all")
        add("--work", type=Path, help="keep generated inputs and the peers' untimed results here")
        add("--baseline", type=Path, help="the src folder of an older Covaria, to time as well")
        add = options.add_mutually_exclusive_group().add_argument
        add("--write", action="store_true", help="renew the published results")
        add("--quick", action="store_true", help="try it on tiny inputs; the figures mean nothing")
    return parser


def main(words):
    # Only the overview needs every area.
    given = parser_for([word for word in words[:1] if word in AREAS] or AREAS).parse_args(words)
    area = area_named(given.area)
    chosen = [getattr(area, name) for name in given.parts] or area.PARTS
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        configure(work, given.baseline, quick=given.quick, write=given.write)
        for part in chosen:
            # A process each, so that no part inherits another's memory or libraries.
            measured = in_new_process(tables.measure, part)
            if given.write and measured:
                tables.publish(area, part, measured)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except BenchmarkError as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. {Path(__file__).with_name('README.md')} says what to install.")

"""`covaria demo`."""

from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from covaria.cli.options import ALL_CORES, OutFolder, Workers
from covaria.cli.taxonomy import Protocol

Measure = Annotated[
    str,
    typer.Option(metavar="NAME", help="As for taxonomy. learned fetches 88 MB once."),
]


def run(
    out: OutFolder,
    measure: Measure = "pooled",
    protocol: Protocol = "corrected",
    workers: Workers = ALL_CORES,
) -> None:
    """Try taxonomy on built-in images, with no download."""
    from covaria.cli.class_summary import print_summary
    from covaria.cli.terminal import console, progress_bars
    from covaria.results import check_out, write_results
    from covaria.runtime.precompiling import expect
    from covaria.taxonomy.demo import CREDITS, write_demo_collection
    from covaria.taxonomy.measuring import class_similarity

    check_out(out)
    expect("survey", "audit")
    with TemporaryDirectory() as folder, progress_bars() as progress:
        write_demo_collection(folder)
        result = class_similarity(
            folder, measure, protocol=protocol, workers=workers, progress=progress
        )
        found = write_results(result, out, note=CREDITS, workers=workers, progress=progress)
    console().print(CREDITS + "\n")
    print_summary(result, found, out)

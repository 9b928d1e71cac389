"""covaria bench."""

from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.options import ALL_CORES, OutFolder, Scheduler, UseCache, Workers, working_on
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import look_up, require

_FIGURE_FORMATS = ("pdf", "svg")


def _several(metavar: str, default: str, help: str) -> object:
    return typer.Option(metavar=metavar, show_default=default, help=f"{help} May be repeated.")


def run(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET",
            help="An Oxford or HPatches folder, or a photograph to make sequences from.",
        ),
    ],
    out: OutFolder,
    detector: Annotated[
        list[str] | None,
        _several("NAME", DEFAULT_DETECTOR, "A name, files:SUFFIX, opencv:CLASS or FILE.py:NAME."),
    ] = None,
    descriptor: Annotated[
        list[str] | None, _several("NAME", "sift", "A name, opencv:CLASS, FILE.py:NAME or none.")
    ] = None,
    protocol: Annotated[
        str, typer.Option(metavar="NAME", help="default, or oxford for the 2005 script's rules.")
    ] = "default",
    max_features: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            show_default="1000; oxford: 0",
            help="Each detector's budget for each image; 0 for no limit.",
        ),
    ] = None,
    overlap_error: Annotated[
        float, typer.Option(metavar="FRACTION", help="For repeatability and the matching score.")
    ] = 0.4,
    descriptor_overlap_error: Annotated[
        float, typer.Option(metavar="FRACTION", help="For recall and precision.")
    ] = 0.5,
    only: Annotated[
        list[str] | None,
        _several("NAME", "all", "regions, points, information, matching, recall or hpatches."),
    ] = None,
    transformation: Annotated[
        list[str] | None,
        _several(
            "NAME",
            "all",
            "For a photograph: viewpoint, zoom, rotation, blur, jpeg, light or noise.",
        ),
    ] = None,
    magnification: Annotated[
        float,
        typer.Option(metavar="K", help="Region files hold K times the detected regions."),
    ] = 1.0,
    ranked: Annotated[
        bool, typer.Option("--ranked", help="Region files list the strongest regions first.")
    ] = False,
    figures: Annotated[
        str | None, typer.Option(metavar="pdf|svg", help="Also save each figure as a file.")
    ] = None,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Measure repeatability, matching score, recall and precision."""
    from covaria import benchmark
    from covaria.benchmark.results import EVALUATIONS
    from covaria.benchmark.synthetic import TRANSFORMATIONS
    from covaria.cli.terminal import console, print_table, progress_bars
    from covaria.files.writing import result_folder
    from covaria.report.benchmark_page import FIGURES, benchmark_figures, write_benchmark_report
    from covaria.report.benchmark_tables import summary_tables

    if figures is not None:
        look_up("figure format", figures, dict.fromkeys(_FIGURE_FORMATS))
    require(
        not transformation or not all(path.is_dir() for path in datasets),
        "--transformation makes sequences from a photograph, and only folders were given",
    )
    sequences = []
    for path in datasets:
        if path.is_dir():
            sequences += benchmark.read_sequences(path)
        else:
            kinds = transformation or TRANSFORMATIONS
            sequences += [benchmark.synthetic_sequence(path, kind) for kind in kinds]
    detectors = [
        benchmark.RegionFiles(name.removeprefix("files:"), magnification, ranked)
        if name.startswith("files:")
        else name
        for name in detector or [DEFAULT_DETECTOR]
    ]
    names = [f"{name}.{suffix}" for name in FIGURES for suffix in _FIGURE_FORMATS]
    with result_folder(out, "bench", ["results.csv", "report.html", *names]) as drafts:
        with working_on(scheduler, workers) as pool, progress_bars() as progress:
            results = benchmark.evaluate(
                sequences,
                detectors,
                [name for name in descriptor or ["sift"] if name != "none"],
                protocol=protocol,
                max_features=max_features,
                overlap_error=overlap_error,
                descriptor_overlap_error=descriptor_overlap_error,
                evaluations=only or EVALUATIONS,
                workers=pool,
                cache=cache,
                progress=progress,
            )
        results.write_csv(drafts / "results.csv")
        drawn = benchmark_figures(results)
        write_benchmark_report(drafts / "report.html", results, drawn)
        for name in drawn if figures else ():
            drawn[name].savefig(drafts / f"{name}.{figures}")
    for table in summary_tables(results):
        print_table(table.header, table.rows, table.labels)
        print()
    legend = "Means over all pairs, with chance in brackets. The report explains each column."
    for line in (*results.notes, legend):
        console().print(line, soft_wrap=True)
    console().print(f"Report: {out / 'report.html'}", soft_wrap=True)

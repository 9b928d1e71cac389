"""The benchmark's report.html, and its figures as files."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from covaria.benchmark.protocols.recall import STRATEGIES
from covaria.benchmark.results import Example, Results
from covaria.files.writing import PathLike
from covaria.report import benchmark_plots as plots
from covaria.report.benchmark_tables import breakdown_tables, summary_tables
from covaria.report.drawing import draw_matches
from covaria.report.page import write_page

FIGURES = (*plots.TITLES, *(f"recall_{strategy}" for strategy in STRATEGIES))
"""The names of all figures that a report can hold."""

_DRAWN_PAIRS = 60


def benchmark_figures(results: Results) -> dict[str, Figure]:
    """Return the figures by name: those of `FIGURES` that the results have rows for."""
    return dict(_figures(results))


def write_benchmark_report(
    path: PathLike, results: Results, figures: dict[str, Figure] | None = None
) -> None:
    """Write a self-contained page. Pass `benchmark_figures` if you have drawn them already."""
    write_page(
        path,
        "benchmark.html",
        title="Detector and descriptor benchmark",
        results=results,
        pairs=sum(len(sequence.homographies) for sequence in results.sequences),
        summaries=summary_tables(results),
        breakdowns=breakdown_tables(results),
        figures=benchmark_figures(results) if figures is None else figures,
        examples=[(example, draw_example(example)) for example in results.examples],
        drawn_pairs=_DRAWN_PAIRS,
    )


def draw_example(example: Example) -> Image.Image:
    """Return a random sample of the corresponding ellipses, each pair in one colour."""
    pairs = np.random.default_rng(0).permutation(example.pairs)[:_DRAWN_PAIRS]
    first, second = (example.sequence.images[index] for index in (0, example.image - 1))
    return draw_matches(first, example.a, second, example.b, pairs, height=480, lines=False)


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    for name in filter(results.__contains__, FIGURES):
        if name in plots.PARAMETERS:
            yield name, plots.plot_by_parameter(results, name)
        elif name in plots.TITLES:
            yield name, plots.plot_by_transformation(results, name)
        else:
            yield name, plots.plot_recall(results, name.removeprefix("recall_"))

"""report.html for scenes and hard pairs, and its figures as files."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from covaria.arrays import Array
from covaria.benchmark.pairs.results import PairExample, PairResults
from covaria.benchmark.pairs.scoring import RIGHT_WITHIN, SOLVED_WITHIN
from covaria.features import Features, circular_frames
from covaria.files.writing import PathLike
from covaria.report.drawing import draw_matches
from covaria.report.page import write_page
from covaria.report.pairs import tables
from covaria.report.pairs.plots import plot_by_angle, plot_pose_errors

FIGURES: dict[str, Callable[[PairResults], Figure]] = {
    "pose_error": plot_pose_errors,
    "pose_auc_by_angle": partial(plot_by_angle, name="pose_auc_5"),
    "solved_by_angle": partial(plot_by_angle, name="solved"),
    "right_matches_by_angle": partial(plot_by_angle, name="right_matches"),
    "epipolar_distance_by_angle": partial(plot_by_angle, name="epipolar_distance"),
}
"""The figures that a report can hold, by name."""

_DRAWN_PAIRS = 40
_POINT_RADIUS = 3


def pair_figures(results: PairResults) -> dict[str, Figure]:
    """Return the report's figures by name. Hard pairs alone give none."""
    has_scenes = any(pairs.has_cameras for pairs in results.sets)
    return {name: draw(results) for name, draw in FIGURES.items() if has_scenes}


def write_pair_report(
    path: PathLike, results: PairResults, figures: dict[str, Figure] | None = None
) -> None:
    """Write a self-contained page. Pass `pair_figures` if you have drawn them already."""
    scenes = [pairs for pairs in results.sets if pairs.has_cameras]
    posed = sum(len(scene.pairs) for scene in scenes)
    write_page(
        path,
        "benchmark_pairs.html",
        title="Matching benchmark",
        results=results,
        counts=[
            (len(results.methods), "method"),
            (len(scenes), "scene"),
            (posed, "posed pair"),
            (len(results.select()) - posed, "hard pair"),
        ],
        right_within=f"{RIGHT_WITHIN:g}",
        solved_within=f"{SOLVED_WITHIN:g}",
        summaries=tables.summary_tables(results),
        gains=tables.gain_tables(results),
        by_set=tables.set_tables(results),
        hard_pairs=tables.hard_pair_table(results),
        figures=pair_figures(results) if figures is None else figures,
        examples=[(example, _draw(example)) for example in results.examples],
        drawn_pairs=_DRAWN_PAIRS,
    )


def _draw(example: PairExample) -> Image.Image:
    rows = np.random.default_rng(0).permutation(len(example.points_a))[:_DRAWN_PAIRS]
    folder, pair = example.dataset.folder, example.pair
    a, b = _as_regions(example.points_a), _as_regions(example.points_b)
    pairs = np.column_stack([rows, rows])
    return draw_matches(folder / pair.a, a, folder / pair.b, b, pairs, height=360)


def _as_regions(points: Array) -> Features:
    return Features(circular_frames(points, _POINT_RADIUS), np.zeros(len(points)), None)

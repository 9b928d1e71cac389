"""The figures for scenes. Each is a Matplotlib `Figure`, to be saved with its `savefig`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from covaria.arrays import Array
from covaria.benchmark.pairs.figures import AUC_LIMITS, interval_of
from covaria.benchmark.pairs.results import Datasets, PairResults, PairRow, resampled_figure
from covaria.errors import look_up, require
from covaria.report.benchmark_panels import line_style, panel_figure

TITLES = {
    **{f"pose_auc_{limit}": f"Pose AUC at {limit}°" for limit in AUC_LIMITS},
    "solved": "Pairs solved",
    "right_matches": "Right matches",
    "epipolar_distance": "Epipolar distance (px)",
    "matches": "Matches",
    "seconds": "CPU seconds",
}

_MOST_BINS = 8
_PAIRS_A_BIN = 6
_BAND_OPACITY = 0.13


def plot_by_angle(results: PairResults, name: str, dataset: Datasets = None) -> Figure:
    """Return a figure of `TITLES` against the angle between the views, with 95% bands.

    The pairs are sorted by their angle into bins of equal counts, each drawn at its median angle.
    """
    title = look_up("figure", name, TITLES)
    by_method = _scene_rows(results, dataset)
    angles = np.array([row.angle for row in by_method[0]])
    bin_count = int(np.clip(len(angles) // _PAIRS_A_BIN, min(len(angles), 2), _MOST_BINS))
    bins = np.array_split(np.argsort(angles, kind="stable"), bin_count)
    middles = [np.median(angles[members]) for members in bins]

    figure, axes = _figure(results, "angle between the views (°)", title)
    for index, rows in enumerate(by_method):
        value, low, high = np.transpose([_in_bin(name, rows, members) for members in bins])
        style = line_style(rows[0].method, index)
        axes.plot(middles, value, clip_on=False, **style)
        axes.fill_between(middles, low, high, color=style["color"], alpha=_BAND_OPACITY, lw=0)
    axes.set_ylim(bottom=0)
    if name == "solved" or name.startswith("pose_auc"):
        _show_shares(axes)
    return figure


def plot_pose_errors(results: PairResults, dataset: Datasets = None) -> Figure:
    """Return the share of pairs within each pose error. Pose AUC is the area below it."""
    figure, axes = _figure(results, "pose error (°)", "Pairs within that error")
    for index, rows in enumerate(_scene_rows(results, dataset)):
        errors = np.sort(np.array([row.pose_error for row in rows]))
        shares = np.arange(len(errors) + 1) / len(errors)
        style = line_style(rows[0].method, index)
        style["marker"] = ""
        axes.step([0, *errors, 180], [*shares, 1], where="post", **style)
    # A logarithmic axis shows all four limits of the AUC.
    axes.set_xscale("log")
    ticks = (0.01, 0.1, *AUC_LIMITS)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlim(ticks[0], ticks[-1])
    axes.minorticks_off()
    _show_shares(axes)
    return figure


def _scene_rows(results: PairResults, dataset: Datasets) -> list[list[PairRow]]:
    by_method = [
        [row for row in results.select(method, dataset) if row.angle is not None]
        for method in results.methods
    ]
    require(by_method[0], "this plot needs a scene with cameras")
    return by_method


def _in_bin(name: str, rows: list[PairRow], members: Array) -> Array:
    interval = np.array(interval_of(resampled_figure(name, [rows[at] for at in members])))
    return interval / len(members) if name == "solved" else interval


def _figure(results: PairResults, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    legend = [Line2D([], [], **line_style(label, at)) for at, label in enumerate(results.methods)]
    figure, (axes,) = panel_figure([""], legend)
    axes.set(xlabel=x_label, ylabel=y_label)
    return figure, axes


def _show_shares(axes: Axes) -> None:
    axes.set_ylim(0, 1.005)  # so that a line at 100% is not cut in half
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))

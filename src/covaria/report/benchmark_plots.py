"""The benchmark's figures. Each is a Matplotlib `Figure`, to be saved with its `savefig`.

Keywords such as `sequence=["graf", "wall"]` or `detector="mser"` choose rows, as in
`Results.select`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from covaria.benchmark.results import Results, Row, grouped, mean_of
from covaria.errors import require
from covaria.report.benchmark_panels import line_style, panel_figure
from covaria.report.benchmark_tables import shows_chance
from covaria.report.page import plain

TITLES = {
    "repeatability": "Repeatability",
    "correspondences": "Correspondences",
    "point_repeatability": "Point repeatability",
    "matching_score": "Matching score",
    "correct_matches": "Correct matches",
    "correct_among_best": "Correct among the best 400",
    "repeatability_by_error": "Repeatability",
    "repeatability_by_budget": "Repeatability",
    "point_repeatability_by_distance": "Point repeatability",
    "matching_accuracy": "Mean matching accuracy",
    "homography_accuracy": "Homography accuracy",
}
PARAMETERS = {
    "repeatability_by_error": "overlap error",
    "repeatability_by_budget": "regions an image",
    "point_repeatability_by_distance": "ε (px)",
    "matching_accuracy": "distance (px)",
    "homography_accuracy": "corner error (px)",
}

_SHARES = ("repeatability", "score", "accuracy", "precision", "recall")
_MOST_PANELS = 16


def plot_by_transformation(results: Results, measure: str, **where: object) -> Figure:
    """Return a measure against the size of the change: one panel a sequence, one line a method.

    More than 16 sequences are averaged by transformation and scene type.
    """
    rows = results.select(measure, **where)
    units = {sequence.name: sequence.unit for sequence in results.sequences}
    require(all(row.sequence for row in rows), f"{measure} is not measured pair by pair")
    single = len({row.parameter for row in rows}) < 2
    require(single, f"{measure} is measured at several parameters: choose one with parameter=")

    def draw(axes: Axes, panel: list[Row], styles: dict[Any, dict[str, Any]]) -> None:
        _draw_means(axes, panel, "amount", styles)
        axes.set_xlabel(plain(units[panel[0].sequence]))

    return _figure(results, _panels(results, rows), draw, measure)


def plot_by_parameter(results: Results, measure: str, **where: object) -> Figure:
    """Return a measure's mean over pairs against its parameter, such as the overlap error."""

    def draw(axes: Axes, panel: list[Row], styles: dict[Any, dict[str, Any]]) -> None:
        _draw_means(axes, panel, "parameter", styles)
        axes.set_xlabel(PARAMETERS.get(measure, "parameter"))
        if measure.endswith("by_error"):
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    rows = results.select(measure, **where)
    require(all(row.parameter is not None for row in rows), f"{measure} has no parameter")
    return _figure(results, [("", rows)], draw, measure)


def plot_recall(
    results: Results, strategy: str = "nearest", image: int | None = None, **where: object
) -> Figure:
    """Return recall against 1 − precision, for the first image and one other of each sequence.

    `image` is that other's number. By default it is the middle one: image 4 of six.
    """
    chosen = {s.name: image or len(s.images) // 2 + 1 for s in results.sequences}
    measures = f"one_minus_precision_{strategy}", f"recall_{strategy}"  # x and y
    rows = [row for measure in measures for row in results.select(measure, **where)]
    rows = [row for row in rows if row.image == chosen[row.sequence]]

    def draw(axes: Axes, panel: list[Row], styles: dict[Any, dict[str, Any]]) -> None:
        for method, series in _methods(panel).items():
            by_measure = grouped(series, "measure")
            x, y = (_means_by_rank(by_measure[measure]) for measure in measures)
            axes.plot(x, y, markevery=3, clip_on=False, **styles[method])
        axes.set(xlabel="1 − precision", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))

    panels = [(f"{title}, 1→{part[0].image}", part) for title, part in _panels(results, rows)]
    return _figure(results, panels, draw, "recall")


def is_share(measure: str) -> bool:
    """Return whether a measure is a fraction, and not a count or a distance."""
    return any(word in measure for word in _SHARES)


def _methods(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    return grouped(rows, "detector", "descriptor")


def _means_by_rank(rows: list[Row]) -> list[float]:
    return [mean_of(point) for point in grouped(rows, "parameter").values()]


def _panels(results: Results, rows: list[Row]) -> list[tuple[str, list[Row]]]:
    by_sequence = grouped(rows, "sequence")
    panels: dict[tuple[str, str], list[Row]] = {}
    for sequence in results.sequences:
        kind = ", ".join(filter(None, [sequence.transformation, sequence.scene_type]))
        if len(by_sequence) > _MOST_PANELS:
            title = f"{kind} (mean)"
        else:
            name_says_all = kind == "unknown" or sequence.name.endswith(kind)
            title = sequence.name if name_says_all else f"{sequence.name}: {kind}"
        if sequence.name in by_sequence:
            panels.setdefault((title, sequence.unit), []).extend(by_sequence[sequence.name])
    return [(title, panel) for (title, _), panel in panels.items()]


def _draw_means(axes: Axes, rows: list[Row], column: str, styles: dict[Any, Any]) -> None:
    for method, series in _methods(rows).items():
        x, points = zip(*sorted(grouped(series, column).items()), strict=True)
        axes.plot(x, [mean_of(point) for point in points], clip_on=False, **styles[method])
        if shows_chance(series):
            chance = [mean_of(point, "chance") for point in points]
            axes.plot(x, chance, ":", color=styles[method]["color"], linewidth=1.2)
    if all(float(getattr(row, column)).is_integer() for row in rows):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _figure(
    results: Results,
    panels: list[tuple[str, list[Row]]],
    draw: Callable[[Axes, list[Row], dict[Any, dict[str, Any]]], None],
    measure: str,
) -> Figure:
    rows = [row for _, panel in panels for row in panel]
    require(rows, f"no rows of {measure} fit that choice")
    styles = dict(_styles(results, list(_methods(rows))))
    handles = [Line2D([], [], **style) for style in styles.values()]
    if shows_chance(rows):
        handles.append(Line2D([], [], color="#555555", linestyle=":", label="chance"))
    figure, all_axes = panel_figure([title for title, _ in panels], handles)
    for axes, (_, panel) in zip(all_axes, panels, strict=True):
        draw(axes, panel, styles)
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(TITLES.get(measure, measure.replace("_", " ").capitalize()))
        axes.set_ylim(0, 1 if is_share(measure) else max(axes.get_ylim()[1], 1))
        if is_share(measure):
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _styles(
    results: Results, methods: list[tuple[str, str]]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    one_detector = len({detector for detector, _ in methods}) == 1 and len(methods) > 1
    # A detector keeps its colour in figures that lack another.
    order = methods if methods[0][1] else list(_methods(results.select("regions")))
    for method in methods:
        label = method[1] if one_detector else " + ".join(filter(None, method))
        yield method, line_style(label, order.index(method))

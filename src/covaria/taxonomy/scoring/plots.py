"""Confusion plots with the classes in the order of their tree."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from covaria.arrays import Array
from covaria.files.names import as_unicode

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

    from covaria.taxonomy.scoring.mistakes import Mistakes

MOST_NAMED_CLASSES = 100
_LONGEST_NAME = 24
_PLOTS_IN_A_ROW = 3
_COST_COLOURS = "#0072b2", "#e69f00", "#b2182b"
_INCHES_A_NAME = 0.12
_MARGIN_INCHES = 1.6  # for the names and the title
_POINTS_AN_INCH = 72
_SMALLEST_MARK = 3  # square points
_MOST_VECTOR_MARKS = 2_000


def confusion_figure(models: Mapping[str, "Mistakes"], *, only: Array | None = None) -> "Figure":
    """One plot for each model, all with the same costs. Mistakes near the diagonal are cheap.

    `only` limits it to the classes at these positions.

    Returns:
        A Matplotlib figure.
    """
    from matplotlib.figure import Figure

    costs = next(iter(models.values())).costs
    answered = np.unique(np.hstack([np.hstack(model.cells[:2]) for model in models.values()]))
    order = np.concatenate([costs.tree_order(), answered[answered >= len(costs.classes)]])
    order = order if only is None else order[np.isin(order, only)]
    is_named = len(order) <= MOST_NAMED_CLASSES
    names = [_short(costs.name_of(at)) for at in order.tolist()] if is_named else []
    side = max(4.5, 2 + _INCHES_A_NAME * len(order)) if is_named else 9
    across = min(len(models), _PLOTS_IN_A_ROW)
    down = -(-len(models) // across)
    # The constrained layout would cut off the titles of square axes.
    figure = Figure((side * across + 1, side * down), layout="compressed")

    # The most frequent mistake of any model fills three quarters of its cell's width.
    cell_points = _POINTS_AN_INCH * (side - _MARGIN_INCHES) / len(order)
    most = max(model.cells.counts[model.cell_costs > 0].max(initial=1) for model in models.values())
    area_each = (0.75 * cell_points) ** 2 / most
    for number, (name, model) in enumerate(models.items(), 1):
        axes = figure.add_subplot(down, across, number, aspect="equal")
        marks = _draw_marks(axes, model, order, area_each)
        title = f"mean cost {model.mean_cost:.3f}"
        axes.set_title(f"{as_unicode(name)}: {title}" if name else title, parse_math=False)
        axes.set(xlim=(-0.5, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5))
        axes.set(xlabel="predicted", ylabel="true")
        size = 9 if len(names) <= 20 else 8
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(range(len(names)), names, fontsize=size, parse_math=False)
        axes.grid(color="#f0f2f4", linewidth=0.6)
        axes.set_axisbelow(True)
    label = "cost (a mark's area is its count)"
    figure.colorbar(marks, ax=figure.axes, shrink=0.6, aspect=30, label=label)
    return figure


def _draw_marks(
    axes: "Axes", model: "Mistakes", order: Array, area_each: float
) -> "PathCollection":
    from matplotlib.colors import LinearSegmentedColormap

    true, predicted, counts = model.cells
    shown = (model.cell_costs > 0) & np.isin(true, order) & np.isin(predicted, order)
    place = np.zeros(order.max() + 1, np.intp)
    place[order] = np.arange(len(order))
    axes.axline((0, 0), slope=1, color="#c5cbd3", linewidth=0.8, zorder=0.8)
    return axes.scatter(
        place[predicted[shown]],
        place[true[shown]],
        np.maximum(area_each * counts[shown], _SMALLEST_MARK),
        model.cell_costs[shown],
        marker="s",
        cmap=LinearSegmentedColormap.from_list("cost", _COST_COLOURS),
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=shown.sum() > _MOST_VECTOR_MARKS,
    )


def _short(name: str) -> str:
    return as_unicode(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…")

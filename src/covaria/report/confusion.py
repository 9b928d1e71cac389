"""Confusion plots with the classes in the order of their tree."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from covaria.report.page import new_figure, plain
from covaria.taxonomy.scoring.severity import Mistakes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED_CLASSES = 100
_LONGEST_NAME = 24
_PLOTS_IN_A_ROW = 3


def confusion_figure(models: Mapping[str, Mistakes]) -> "Figure":
    """One plot for each model, all with the same costs. Mistakes near the diagonal are cheap."""
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("cost", ["#0072b2", "#e69f00", "#b2182b"])
    costs = next(iter(models.values())).costs
    order = costs.tree_order()
    named = len(order) <= _MOST_NAMED_CLASSES
    names = [plain(costs.classes[at][:_LONGEST_NAME]) for at in order]
    side = max(4.5, 2 + 0.12 * len(order)) if named else 9
    across = min(len(models), _PLOTS_IN_A_ROW)
    down = -(-len(models) // across)
    figure = new_figure(side * across + 1, side * down)
    figure.set_layout_engine("compressed")  # The default cuts off the titles of square axes.
    size = (0.75 * 72 * (side - 1.6) / len(order)) ** 2
    most = max(1, *((model.counts * (costs.matrix > 0)).max() for model in models.values()))
    for number, (name, model) in enumerate(models.items(), 1):
        axes = figure.add_subplot(down, across, number, aspect="equal")
        counts, prices = (values[np.ix_(order, order)] for values in (model.counts, costs.matrix))
        true, predicted = np.nonzero(counts * prices)
        axes.axline((0, 0), slope=1, color="#c5cbd3", linewidth=0.8, zorder=0)
        marks = axes.scatter(
            predicted,
            true,
            np.maximum(size * counts[true, predicted] / most, 3),
            prices[true, predicted],
            marker="s",
            cmap=colours,
            vmin=0,
            vmax=1,
            linewidths=0,
            rasterized=not named,
        )
        axes.set(xlim=(-0.5, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5))
        axes.set(xlabel="predicted", ylabel="true")
        axes.set_title(f"{plain(name)}: mean cost {model.mean_cost:.3f}")
        ticks = range(len(order) if named else 0)
        axes.set_xticks(ticks, names[: len(ticks)], rotation=90, fontsize=7)
        axes.set_yticks(ticks, names[: len(ticks)], fontsize=7)
    figure.colorbar(marks, ax=figure.axes, shrink=0.6, label="cost (a mark's area is its count)")
    return figure

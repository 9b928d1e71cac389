"""A class similarity in a notebook: its headline figures in plain words, a table and a plot."""

from html import escape
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.files.names import as_unicode
from covaria.taxonomy.statistics.scores import upper

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from covaria.taxonomy.tree import Tree

HEAT_COLOURS = ("#fcfdf4", "#c7e9b4", "#41b6c4", "#225ea8", "#081d58")
NO_DIFFERENCE = (
    "This measure does not tell these classes from random ones, so no pair, group or label is "
    "reported, and the tree may be noise."
)

_MOST_NAMED_CLASSES = 150
_INCHES_A_CLASS = 0.14


class Headline(NamedTuple):
    """A figure, and the words that follow it."""

    figure: str
    meaning: str


def headlines(accuracy: float, classes: int, category_auc: float) -> list[Headline]:
    """Return the figures that the report, the command and a notebook lead with."""
    chance = f"{100 / classes:.2g}%"
    lines = [
        Headline(f"{accuracy:.0%}", f"of images are nearest their own class (chance: {chance})")
    ]
    if not np.isnan(category_auc):
        meaning = (
            "of the time, two classes of one category look more alike than two of different "
            "categories (chance: 50%)"
        )
        lines.append(Headline(f"{category_auc:.0%}", meaning))
    return lines


def notebook_html(title: str, lines: list[str], pairs: list[tuple[str, str, float]]) -> str:
    """Return a title, some lines, and a table of pairs of classes with their similarities."""
    rows = "".join(
        f"<tr><td>{escape(first)}</td><td>{escape(second)}</td><td>{value:.3g}</td></tr>"
        for first, second, value in pairs
    )
    header = '<tr><th colspan="2">Most alike classes</th><th>Similarity</th></tr>'
    table = f"<table>{header}{rows}</table>" if pairs else ""
    return as_unicode(f"<p><b>{escape(title)}</b><br>{'<br>'.join(map(escape, lines))}</p>{table}")


def colour_range(matrix: Array) -> tuple[float, float]:
    """Return the similarities at the two ends of a heat map's colours."""
    # Percentiles, so that one extreme pair does not leave all others the same colour.
    low, high = np.percentile(upper(matrix), [2, 99.5])
    return float(low), float(high if high > low else matrix.max())


def plot_classes(tree: "Tree", matrix: Array, figure: "Figure | None") -> "Figure":
    """Return a figure with the tree, and beside it the matrix in the order of its leaves."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap

    count, order = len(tree.classes), tree.order
    if figure is None:
        from matplotlib import pyplot

        side = max(4, _INCHES_A_CLASS * count) if count <= _MOST_NAMED_CLASSES else 8
        figure = pyplot.figure(figsize=(side + 4, side + 1), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[1, 4], sharey=True)

    x, y = -tree.heights, tree.rows
    forks = [
        [(x[top], y[top]), (x[node], y[top]), (x[node], y[bottom]), (x[bottom], y[bottom])]
        for node, (top, bottom) in enumerate(tree.joins, count)
    ]
    styles = ["solid" if is_firm else "dotted" for is_firm in tree.firm]
    left.add_collection(LineCollection(forks, colors="#1c2430", linewidths=1, linestyles=styles))
    left.set_xlim(1.02 * x.min(), 0)
    left.set_axis_off()

    low, high = colour_range(matrix)
    colours = LinearSegmentedColormap.from_list("heat", HEAT_COLOURS)
    cells = right.imshow(matrix[np.ix_(order, order)], colours, vmin=low, vmax=high, aspect="auto")
    names = [as_unicode(tree.classes[at]) for at in order] if count <= _MOST_NAMED_CLASSES else []
    right.yaxis.tick_right()
    right.set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
    right.set_xticks(range(len(names)), names, fontsize=8, parse_math=False, rotation=90)
    right.tick_params(labelright=True, length=0)
    figure.colorbar(cells, ax=right, label="Similarity", shrink=0.5, extend="both")
    return figure

"""The geometry and pictures of the class report: tree, heat map and distributions.

The templates draw them as SVG. Loading Matplotlib would take longer than all the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.scores import upper
from covaria.taxonomy.tree import Tree

HEAT_COLOURS = ("#fcfdf4", "#c7e9b4", "#41b6c4", "#225ea8", "#081d58")
_FIRM_SUPPORT = 0.5
_BINS = 40
_MOST_TICKS = 7


@dataclass(frozen=True)
class TreeDrawing:
    """A tree with its root at x = 0, its leaves at x = 1, and leaf n at y = n + 0.5.

    Attributes:
        firm: The SVG path of the joins with support, and of the leaves.
        weak: The same for the other joins.
        labels: x, y and support of each firm join.
    """

    firm: str
    weak: str
    labels: list[tuple[float, float, float]]


def tree_drawing(tree: Tree) -> TreeDrawing:
    """Lay out a tree from left to right."""
    count, heights = len(tree.classes), tree.heights
    # Leaves would be mostly stalk, so the axis starts just under the lowest join.
    floor = heights[count] - 0.1 * (np.ptp(heights[count:]) or 1)
    x = np.minimum(1, 0.01 + 0.99 * (heights[-1] - heights) / (heights[-1] - floor))
    y = np.empty(len(heights))
    y[tree.order] = np.arange(count) + 0.5
    support = np.ones(count - 1) if tree.support is None else tree.support
    paths, labels = {True: [""], False: [""]}, []
    for join, (top, bottom) in enumerate(tree.joins):
        node, firm = count + join, bool(support[join] >= _FIRM_SUPPORT)
        y[node] = (y[top] + y[bottom]) / 2
        paths[firm].append(
            f"M{x[top]:.3f} {y[top]:.2f}H{x[node]:.3f}V{y[bottom]:.2f}H{x[bottom]:.3f}"
        )
        if firm and join < count - 2:
            labels.append((x[node], y[node], support[join]))
    return TreeDrawing("".join(paths[True]), "".join(paths[False]), labels)


def heat_map(matrix: Array) -> tuple[Image.Image, float, float]:
    """One pixel for each entry, and the values at the two ends of its colours."""
    # Percentiles, so that one extreme pair does not leave all others the same colour.
    low, high = np.percentile(upper(matrix), [2, 99.5])
    if high == low:
        high = matrix.max()
    levels = np.clip((matrix - low) / ((high - low) or 1), 0, 1)
    picture = Image.fromarray((levels * 255).round().astype(np.uint8))
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in HEAT_COLOURS])
    ramp = [np.interp(np.arange(256), np.linspace(0, 255, len(stops)), stop) for stop in stops.T]
    picture.putpalette(np.transpose(ramp).astype(np.uint8).tobytes())
    return picture, low, high


@dataclass(frozen=True)
class Histograms:
    """Intra and Inter on shared axes, in a square from (0, 0) at the bottom left to (1, 1).

    Attributes:
        intra, inter: SVG paths.
        x_ticks, y_ticks: The position and the value of each.
    """

    title: str
    label: str
    intra: str
    inter: str
    x_ticks: list[tuple[float, float]]
    y_ticks: list[tuple[float, float]]


def distributions(similarity: ClassSimilarity) -> Iterator[Histograms]:
    """The histograms for the classes and, with a reference, for the categories."""
    means = similarity.means
    yield histograms("Classes", "mean similarity of image pairs", np.diagonal(means), upper(means))
    if similarity.agreement:
        members, known = similarity.agreement.levels[-1].members, similarity.referenced
        values, same = upper(similarity.matrix[known][:, known]), upper(members[:, None] == members)
        if same.any() and not same.all():
            yield histograms("Categories", "similarity of class pairs", values[same], values[~same])


def histograms(title: str, label: str, intra: Array, inter: Array) -> Histograms:
    """Each bar is a share of its own set."""
    edges = np.histogram_bin_edges(np.concatenate([intra, inter]), _BINS)
    shares = np.array([np.histogram(values, edges)[0] / len(values) for values in (intra, inter)])
    top = 1.05 * shares.max()
    paths = [
        "M0 0" + "".join(f"V{y:.3f}H{x / _BINS:g}" for x, y in enumerate(heights, 1)) + "V0"
        for heights in shares / top
    ]
    return Histograms(title, label, paths[0], paths[1], _ticks(edges[0], edges[-1]), _ticks(0, top))


def _ticks(low: float, high: float) -> list[tuple[float, float]]:
    least = (high - low) / _MOST_TICKS
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least].min(initial=steps[-1])
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [((value - low) / (high - low), value) for value in values.tolist()]

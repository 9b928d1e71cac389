"""The geometry and pictures of the class report: tree, heat map and distributions.

The templates draw them as SVG. Loading Matplotlib would take longer than all the rest.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.report.page import PALETTE
from covaria.taxonomy.display import HEAT_COLOURS, colour_range
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.scores import upper
from covaria.taxonomy.tree import Tree

# After the palette, colours for twelve more categories. Their names stand beside them.
_CATEGORY_COLOURS = (
    *PALETTE,
    *("#b2182b", "#8fce00", "#f0e442", "#002f6c", "#8c510a", "#ff9da7"),
    *("#00441b", "#b8a9e8", "#7fe0d0", "#e7298a", "#999933", "#bbbbbb"),
)
_MOST_HEAT_PIXELS = 1200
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
    y = tree.rows + 0.5
    paths: dict[bool, list[str]] = {True: [], False: []}
    labels = []
    for join, ((top, bottom), firm) in enumerate(zip(tree.joins, tree.firm.tolist(), strict=True)):
        node, is_root = count + join, join == count - 2
        paths[firm].append(
            f"M{x[top]:.3f} {y[top]:.2f}H{x[node]:.3f}V{y[bottom]:.2f}H{x[bottom]:.3f}"
        )
        if firm and not is_root and tree.support is not None:
            labels.append((x[node], y[node], tree.support[join]))
    return TreeDrawing("".join(paths[True]), "".join(paths[False]), labels)


class HeatMap(NamedTuple):
    """A pixel for each entry or small block of entries, and the values at its colours' ends."""

    picture: Image.Image
    low: float
    high: float


def heat_map(matrix: Array, order: Array) -> HeatMap:
    """Colour a matrix, with its rows and columns in that order."""
    low, high = colour_range(matrix)
    levels = np.clip((matrix - low) * (255 / ((high - low) or 1)) + 0.5, 0, 255).astype(np.uint8)
    picture = Image.fromarray(levels[order].take(order, axis=1))
    picture.thumbnail((_MOST_HEAT_PIXELS, _MOST_HEAT_PIXELS), Image.Resampling.BOX)
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in HEAT_COLOURS])
    ramp = [np.interp(np.arange(256), np.linspace(0, 255, len(stops)), stop) for stop in stops.T]
    picture.putpalette(np.transpose(ramp).astype(np.uint8).tobytes())
    return HeatMap(picture, low, high)


class CategoryMark(NamedTuple):
    """How a category is shown beside its classes."""

    name: str
    colour: str


def category_marks(similarity: ClassSimilarity) -> dict[int, CategoryMark]:
    """By class, for those that the reference knows. A path is cut to its end if that is unique."""
    if similarity.agreement is None:
        return {}
    level = similarity.agreement.levels[-1]
    endings = [path.rpartition("/")[2] for path in level.names]
    uses = Counter(endings)
    marks = [
        CategoryMark(ending if uses[ending] == 1 else path, colour)
        for path, ending, colour in zip(level.names, endings, cycle(_CATEGORY_COLOURS))
    ]
    members = zip(similarity.referenced.tolist(), level.members, strict=True)
    return {label: marks[member] for label, member in members}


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
        values, same = (
            upper(similarity.matrix[np.ix_(known, known)]),
            upper(members[:, None] == members),
        )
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

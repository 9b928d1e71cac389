"""The look that all benchmark figures share: a grid of panels over one legend."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from covaria.report.page import PALETTE, new_figure, plain, style_axes

_MARKERS = "osD^vP<X>"
_LINES = ("-", "--", "-.")
_MOST_ACROSS = 4

# In inches. They are fixed, since an automatic layout would draw each figure twice.
_SMALL_PANEL, _LARGE_PANEL = (3.0, 2.7), (5.2, 3.6)
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.8, 0.25, 0.3, 0.5
_X_LABEL_BELOW, _Y_LABEL_BESIDE = 0.29, 0.58
_LEGEND_SAMPLE, _LEGEND_LETTER, _LEGEND_LINE, _LEGEND_PADDING = 0.7, 0.075, 0.22, 0.15


def line_style(label: str, index: int) -> dict[str, Any]:
    """Return the arguments of `plot` for the method at this position in a run."""
    return {
        "label": plain(label),
        "color": PALETTE[index % len(PALETTE)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINES[index // len(PALETTE) % len(_LINES)],
        "markersize": 4,
    }


def panel_figure(titles: Sequence[str], legend: Sequence[Line2D]) -> tuple[Figure, list[Axes]]:
    """Return a figure with an empty panel for each title, and those panels."""
    down = math.ceil(len(titles) / _MOST_ACROSS)
    across = math.ceil(len(titles) / down)
    panel_width, panel_height = _SMALL_PANEL if across > 2 else _LARGE_PANEL
    width = across * panel_width

    longest_label = max(len(str(line.get_label())) for line in legend)
    legend_columns = max(int(width / (_LEGEND_SAMPLE + _LEGEND_LETTER * longest_label)), 1)
    legend_height = _LEGEND_LINE * math.ceil(len(legend) / legend_columns) + _LEGEND_PADDING
    height = down * panel_height + legend_height

    figure = new_figure(width, height)
    figure.set_layout_engine(None)
    figure.subplots_adjust(
        left=_LEFT / width,
        right=1 - _RIGHT / width,
        bottom=(legend_height + _BOTTOM) / height,
        top=1 - _TOP / height,
        wspace=0.26,
        hspace=0.48,
    )
    figure.legend(handles=legend, loc="lower center", ncols=legend_columns, frameon=False)
    panels = [_panel(figure, (down, across, at), title) for at, title in enumerate(titles, 1)]
    return figure, panels


def _panel(figure: Figure, place: tuple[int, int, int], title: str) -> Axes:
    axes = style_axes(figure.add_subplot(*place))
    # Matplotlib would measure every tick label, several times, to place these.
    axes.set_title(plain(title), fontsize=10, y=1)
    width, height = axes.get_position().size * figure.get_size_inches()
    axes.xaxis.set_label_coords(0.5, -_X_LABEL_BELOW / height)
    axes.yaxis.set_label_coords(-_Y_LABEL_BESIDE / width, 0.5)
    return axes

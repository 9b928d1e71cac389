"""The columns of a table that hold a box for each row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.boxes.box import Box, from_centres, from_sizes

# Fractions of the image's sides may pass 1 a little. No object is this small in pixels.
_LARGEST_FRACTION = 2


class BoxColumns(NamedTuple):
    """A box or None for each row, their columns, and whether they are fractions of the sides."""

    boxes: list[Box | None]
    columns: list[int]
    are_fractions: bool


def box_columns(table: Table) -> BoxColumns | None:
    """The boxes of a table, or None if it has no columns for them."""
    forms: list[tuple[tuple[tuple[str, ...], ...], Callable[[Array], Array]]] = [
        ((headers.LEFT, headers.TOP, headers.RIGHT, headers.BOTTOM), np.asarray),
        ((headers.CENTRE_X, headers.CENTRE_Y, headers.WIDTH, headers.HEIGHT), from_centres),
        ((headers.LEFT, headers.TOP, headers.WIDTH, headers.HEIGHT), from_sizes),
    ]
    edges = [table.column(synonyms) for synonyms in forms[0][0]]
    present = [column for column in edges if column is not None]
    require(
        len(present) != 3,
        f"{table.name} has only {table.titles(present)}; a box needs xmin, ymin, xmax and ymax",
    )
    for titles, to_edges in forms:
        found = [table.column(synonyms) for synonyms in titles]
        columns = [column for column in found if column is not None]
        if len(columns) == len(titles):
            return _boxes(table, to_edges(table.numbers(columns)), columns)
    if (column := table.column(headers.BOX)) is not None:
        return _boxes(table, _listed_edges(table, column), [column])
    return None


def _listed_edges(table: Table, column: int) -> Array:
    """Cells such as [10, 20, 30, 40]."""
    title = table.header[column]
    values = table.vectors(column)
    is_numeric = values.dtype.kind in "iuf" and values.shape[1:] == (4,)
    require(is_numeric, f"{table.name}: each cell of {title!r} must hold four numbers")
    values = values.astype(float)
    if "xyxy" in title.lower():
        return values
    if "xywh" in title.lower() or (values[:, 2:] < values[:, :2]).any():
        return from_sizes(values)
    raise CovariaError(
        f"{table.name}: the boxes in {title!r} may end in a corner or in a size; "
        "call the column 'xyxy' or 'xywh'"
    )


def _boxes(table: Table, edges: Array, columns: list[int]) -> BoxColumns:
    is_blank = np.asarray(np.isnan(edges).all(axis=1))
    is_broken = ~np.isfinite(edges).all(axis=1) & ~is_blank
    require(not is_broken.any(), f"{table.where(int(is_broken.argmax()))}: the box is not whole")
    stated = edges[~is_blank]
    are_fractions = bool((stated < _LARGEST_FRACTION).all() and (stated % 1).any())
    frames = np.zeros((len(edges), 2), int)
    for widths, heights in (
        (headers.IMAGE_WIDTH, headers.IMAGE_HEIGHT),
        (headers.WIDTH, headers.HEIGHT),
    ):
        width, height = table.column(widths), table.column(heights)
        if width is None or height is None or width in columns:
            continue
        sizes = np.nan_to_num(table.numbers([width, height]), posinf=0, neginf=0)
        # Beside the corners, a plain width may also be that of the box.
        are_of_boxes = np.allclose(sizes[~is_blank], stated[:, 2:] - stated[:, :2], atol=1)
        if not are_of_boxes and not are_fractions:
            frames, columns = sizes.astype(int), [*columns, width, height]
            break
    rows = zip(edges.tolist(), frames.tolist(), is_blank.tolist(), strict=True)
    boxes = [
        None if blank else Box._make([*edge, tuple(frame) if min(frame) > 0 else ()])
        for edge, frame, blank in rows
    ]
    return BoxColumns(boxes, columns, are_fractions)

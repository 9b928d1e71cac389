"""The files of `covaria match`: a table, the model and a picture."""

import json
import math
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.files.tables import write_table
from covaria.imaging.reading import ImageLike
from covaria.matching.images import ImageMatch
from covaria.report.drawing import draw_matches

FILES = TABLE, MODEL, PICTURE = "matches.csv", "model.json", "matches.png"

_VERSION = 1
_COLUMNS = ("x_a", "y_a", "x_b", "y_b", "distance", "error", "m11", "m12", "m21", "m22")
_CELLS_DRAWN = 12  # a side
_MOST_LINES = 40


def write_match(folder: Path, found: ImageMatch, image_a: ImageLike, image_b: ImageLike) -> None:
    """Write `FILES`. Unrelated images get an empty table and a picture without ellipses."""
    pairs = found.matches.pairs
    columns = [found.a.centres[pairs[:, 0]], found.b.centres[pairs[:, 1]]]
    columns += [found.matches.distances, found.errors, found.local_affines[..., :2].reshape(-1, 4)]
    write_table(folder / TABLE, [_COLUMNS, *np.column_stack(columns).round(5).tolist()])
    false_alarms = found.log10_false_alarms
    summary = {
        "version": _VERSION,
        "related": found.related,
        "model": found.model,
        "matrix": None if found.matrix is None else found.matrix.tolist(),
        "features": [len(found.a), len(found.b)],
        "candidates": len(found.candidates),
        "inliers": len(pairs),
        "log10_false_alarms": round(false_alarms, 1) if math.isfinite(false_alarms) else None,
    }
    (folder / MODEL).write_text(json.dumps(summary, indent=2) + "\n")
    shown = pairs[spread_out(columns[0])]
    picture = draw_matches(
        image_a, found.a, image_b, found.b, shown, lines=len(shown) <= _MOST_LINES
    )
    picture.save(folder / PICTURE, compress_level=1)


def spread_out(points: Array) -> Array:
    """The first row in each cell of a coarse grid. A thousand ellipses would hide the image."""
    if not len(points):
        return np.empty(0, np.intp)
    cell = max(np.ptp(points, axis=0).max() / _CELLS_DRAWN, 1)
    return np.sort(np.unique(points // cell, axis=0, return_index=True)[1])

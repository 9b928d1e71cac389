"""A pair's verified geometry, in the columns of COLMAP's table `two_view_geometries`."""

import os
from pathlib import Path

import numpy as np

from covaria.formats.colmap.cameras import FIRST_CENTRE
from covaria.formats.colmap.schema import MOST_IMAGES, read_tables
from covaria.formats.two_views import TwoViews

# COLMAP's codes.
_UNDEFINED, _CALIBRATED, _UNCALIBRATED, _PLANAR_OR_PANORAMIC = 0, 2, 3, 6

_TO_COLMAP = np.array([[1, 0, FIRST_CENTRE], [0, 1, FIRST_CENTRE], [0, 0, 1]])
_FROM_COLMAP = np.linalg.inv(_TO_COLMAP)


def geometry_columns(geometry: TwoViews) -> dict[str, object]:
    """Return the configuration and the matrices. As after its own matching, there is no pose."""
    fundamental, essential, homography, is_planar = geometry
    columns: dict[str, object] = {"config": _UNDEFINED}
    if fundamental is not None:
        in_colmap = _FROM_COLMAP.T @ fundamental @ _FROM_COLMAP
        columns |= {"config": _UNCALIBRATED, "F": in_colmap.tobytes()}
    if essential is not None:
        columns |= {"config": _CALIBRATED, "E": essential.tobytes()}
    if homography is not None:
        columns["H"] = (_TO_COLMAP @ homography @ _FROM_COLMAP).tobytes()
    if is_planar:
        columns["config"] = _PLANAR_OR_PANORAMIC
    return columns


def planar_pairs(database: Path) -> set[frozenset[str]]:
    """Return the names of the pairs of images that one homography explains."""
    with read_tables(database) as tables:
        rows = tables.run("SELECT image_id, CAST(name AS BLOB) FROM images")
        names = {image_id: os.fsdecode(name) for image_id, name in rows}
        query = "SELECT pair_id FROM two_view_geometries WHERE config = ?"
        pairs = [divmod(pair, MOST_IMAGES) for (pair,) in tables.run(query, [_PLANAR_OR_PANORAMIC])]
    return {frozenset((names[a], names[b])) for a, b in pairs}

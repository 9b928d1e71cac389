"""Why an image is in no model, as far as its matches tell."""

from collections import defaultdict
from pathlib import Path

from covaria.batch.export import Export
from covaria.formats.colmap.geometry import planar_pairs

_FEWEST_REGIONS = 100
_FEWEST_TO_PLACE = 100  # matches. COLMAP needs 30 of them to show known points.


def likely_causes(export: Export, database: Path, placed: set[str]) -> dict[str, str]:
    """Return a few words for each image that was skipped, or is not among the placed ones."""
    overlaps: dict[str, dict[str, int]] = defaultdict(dict)
    for (a, b), count in export.matches.items():
        if count:
            overlaps[a][b] = overlaps[b][a] = count
    planar = planar_pairs(database)

    def cause(name: str) -> str:
        others = overlaps[name]
        anchors = {other: count for other, count in others.items() if other in placed}
        if export.regions[name] < _FEWEST_REGIONS:
            return "too little detail: it is blank, blurred or tiny"
        if not others:
            return "it overlaps no other image"
        if all(frozenset((name, other)) in planar for other in others):
            return "no parallax: it is a copy, the camera only turned, or the scene is flat"
        if not anchors and placed:
            return "it overlaps only images that were left out too"
        if sum((anchors or others).values()) < _FEWEST_TO_PLACE:
            return "too few matches: the view, the light or the sharpness differs too much"
        if len(anchors or others) == 1:
            return "it overlaps only one image, and a point needs a third view"
        return "its matches fit no one pose: the camera moved too little, or the scene changed"

    causes = {name: cause(name) for name in export.regions if name not in placed}
    for skipped in export.skipped:
        name = skipped.path.relative_to(export.root).as_posix()
        causes[name] = f"it cannot be used: {skipped.reason}"
    return dict(sorted(causes.items()))

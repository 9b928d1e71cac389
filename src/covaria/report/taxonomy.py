"""The four result files of a class similarity run."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from covaria.errors import CovariaError
from covaria.files.writing import PathLike, check_result_folder, json_text, result_folder
from covaria.imaging.reading import read_picture
from covaria.report import class_figures
from covaria.report.drawing import draw_matches
from covaria.report.page import PALETTE, image_uri, write_page
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.audit.findings import Findings, findings
from covaria.taxonomy.audit.pairs import MOST_CANDIDATES, Matched
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.summary import summary

_RESULT_KIND = "taxonomy"
_RESULT_FILES = ("similarity.csv", "tree.nwk", "summary.json", "report.html")

# The page's size is bounded through these, and through the template's limits on its lists.
_TREE_THUMBNAILS = 1500
_MOST_CLASSES_WITH_VALUES = 300
_NEIGHBOURS = 3
_DRAWN_MATCHES = 12
_WIDEST_PICTURE = 600


def check_out(out: PathLike) -> None:
    """Raise now if `write_results` would refuse this folder later."""
    check_result_folder(out, _RESULT_KIND, _RESULT_FILES)


def write_results(
    similarity: ClassSimilarity,
    out: PathLike,
    *,
    note: str = "",
    workers: Workers = 1,
    progress: Progress = silent,
) -> Findings:
    """Write similarity.csv, tree.nwk, summary.json and report.html into a folder.

    `note` is shown under the report's title.
    """
    with result_folder(out, _RESULT_KIND, _RESULT_FILES) as drafts:
        found = findings(similarity, workers, progress)
        similarity.write_csv(drafts / "similarity.csv")
        (drafts / "tree.nwk").write_text(similarity.tree().newick() + "\n", encoding="utf-8")
        (drafts / "summary.json").write_text(
            json_text(summary(similarity, found)), encoding="utf-8"
        )
        _write_report(drafts / "report.html", similarity, found, note)
    return found


def _write_report(path: Path, similarity: ClassSimilarity, found: Findings, note: str) -> None:
    collection, tree, matrix = similarity.collection, similarity.tree(), similarity.matrix
    ordered = matrix[tree.order][:, tree.order]
    others = np.where(np.eye(len(matrix), dtype=bool), -np.inf, matrix)
    categories: dict[int, tuple[str, str]] = {}
    if similarity.agreement:
        level = similarity.agreement.levels[-1]
        for label, member in zip(similarity.referenced.tolist(), level.members, strict=True):
            categories[label] = level.names[member], PALETTE[member % len(PALETTE)]
    write_page(
        path,
        "taxonomy.html",
        title="How alike the classes look",
        note=note,
        similarity=similarity,
        collection=collection,
        classes=similarity.classes,
        positions={name: label for label, name in enumerate(similarity.classes)},
        found=found,
        most_candidates=MOST_CANDIDATES,
        groups=tree.groups(),
        order=tree.order.tolist(),
        categories=categories,
        neighbours=np.argsort(-others, kind="stable")[:, : min(_NEIGHBOURS, len(matrix) - 1)],
        typical=np.split(found.typical, collection.sizes.cumsum()[:-1]),
        per_leaf=min(3, _TREE_THUMBNAILS // len(matrix)),
        branches=class_figures.tree_drawing(tree),
        heat=class_figures.heat_map(ordered),
        heat_colours=class_figures.HEAT_COLOURS,
        values=ordered.round(4).tolist() if len(matrix) <= _MOST_CLASSES_WITH_VALUES else None,
        distributions=class_figures.distributions(similarity),
        pictures=_Pictures(collection),
    )


class _Pictures:
    """Data URIs of a collection's images. None where there is no file to show."""

    def __init__(self, collection: Collection) -> None:
        self._examples = collection.examples
        self.thumbnail = cache(self._thumbnail)

    def _thumbnail(self, image: int, side: int) -> str | None:
        picture = self._read(image, side)
        return image_uri(ImageOps.pad(picture, (side, side), color="#f5f7f9")) if picture else None

    def matches(self, images: tuple[int, int], matched: Matched, height: int = 260) -> str | None:
        first, second = (self._read(image, height) for image in images)
        if not (first and second):
            return None
        a, b = matched.first, matched.second
        first, second = (
            first.resize(a.image_size or first.size),
            second.resize(b.image_size or second.size),
        )
        flattest = min(picture.height / picture.width for picture in (first, second))
        height = max(1, min(height, int(_WIDEST_PICTURE * flattest)))
        pairs = np.arange(0, len(a), len(a) // _DRAWN_MATCHES + 1).repeat(2)
        return image_uri(draw_matches(first, a, second, b, pairs, height=height))

    def _read(self, image: int, side: int) -> Image.Image | None:
        try:
            return read_picture(self._examples[image].image(), at_least=side, brightened=True)
        except CovariaError:
            return None

"""The class report. It draws finished results, and the thumbnails that it is given."""

from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.files.writing import PathLike
from covaria.report import audit, class_figures
from covaria.report.page import write_page
from covaria.report.pictures import CARD_SIDE, MATCHES_SIDE, Pictures
from covaria.taxonomy import display
from covaria.taxonomy.findings import Confusable, Findings, Illustration
from covaria.taxonomy.similarity import ClassSimilarity

# The page's size is bounded through these, and through the template's limits on its lists.
_SHOWN_PAIRS = 36
_LEAF_THUMBNAILS = 1500
_MOST_THUMBNAILS_A_LEAF = 4
_MOST_CLASSES_WITH_THUMBNAILS = 5000
_MOST_CLASSES_WITH_VALUES = 300
_SMALL_SIDE = 48
_NEIGHBOURS = 3


def wanted_pictures(similarity: ClassSimilarity, found: Findings) -> Iterator[tuple[int, int]]:
    """Yield the position in `collection.everything` and the size of each image on the page."""
    collection = similarity.collection
    for images in _leaf_images(similarity, found):
        yield from ((collection.used[image], _leaf_side(similarity)) for image in images)
    pairs: list[Confusable | Illustration] = [
        *found.illustrations,
        *found.confusable[:_SHOWN_PAIRS],
    ]
    for pair in pairs:
        side = MATCHES_SIDE if pair.matched else CARD_SIDE
        yield from ((collection.used[image], side) for image in pair.images)
    yield from audit.audit_pictures(found.audit)


def write_report(
    path: PathLike,
    similarity: ClassSimilarity,
    found: Findings,
    thumbnails: Mapping[int, Image.Image],
    note: str = "",
) -> None:
    """Write the page. `thumbnails` holds those of the `wanted_pictures` that could be read."""
    tree, matrix = similarity.tree(), similarity.matrix
    has_values = len(matrix) <= _MOST_CLASSES_WITH_VALUES
    write_page(
        path,
        "taxonomy.html",
        title="How alike the classes look",
        note=note,
        similarity=similarity,
        collection=similarity.collection,
        classes=similarity.classes,
        positions={name: label for label, name in enumerate(similarity.classes)},
        found=found,
        no_difference=display.NO_DIFFERENCE,
        shown_pairs=_SHOWN_PAIRS,
        shown_cases=audit.SHOWN_CASES,
        cases=audit.shown_cases(found.audit),
        groups=tree.groups(),
        order=tree.order.tolist(),
        categories=class_figures.category_marks(similarity),
        alike=_alike_classes(similarity),
        typical=_leaf_images(similarity, found),
        leaf_side=_leaf_side(similarity),
        branches=class_figures.tree_drawing(tree),
        heat=class_figures.heat_map(matrix, tree.order),
        heat_colours=display.HEAT_COLOURS,
        values=matrix[np.ix_(tree.order, tree.order)].round(4).tolist() if has_values else None,
        distributions=class_figures.distributions(similarity),
        pictures=Pictures(thumbnails),
    )


def _alike_classes(similarity: ClassSimilarity) -> list[list[int]]:
    """For each class, the nearest few of those that are significantly like it."""
    alike: list[list[int]] = [[] for _ in similarity.classes]
    for first, second in similarity.bootstrap.alike_pairs.tolist():
        alike[first].append(second)
        alike[second].append(first)
    return [others[:_NEIGHBOURS] for others in alike]


def _leaf_images(similarity: ClassSimilarity, found: Findings) -> list[Array]:
    """For each class, the few most typical images that stand for it."""
    count = len(similarity.classes)
    affordable = max(_LEAF_THUMBNAILS // count, count <= _MOST_CLASSES_WITH_THUMBNAILS)
    by_class = np.split(found.typical, similarity.collection.sizes.cumsum()[:-1])
    return [images[: min(affordable, _MOST_THUMBNAILS_A_LEAF)] for images in by_class]


def _leaf_side(similarity: ClassSimilarity) -> int:
    return CARD_SIDE if len(similarity.classes) <= _MOST_CLASSES_WITH_VALUES else _SMALL_SIDE

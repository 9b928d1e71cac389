"""A detector's wrong classes, weighed as a classifier's. Misses and false alarms count apart."""

import json
import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import require_range
from covaria.files.tables.text import read_bytes
from covaria.files.writing import PathLike
from covaria.sources.boxes.coco_file import CocoFile, read_coco
from covaria.sources.names import NamesLike
from covaria.taxonomy.scoring.costs import Costs, CostsLike, as_costs
from covaria.taxonomy.scoring.mistakes import Answers, Cells, Mistakes
from covaria.taxonomy.scoring.numbering import Numbering
from covaria.taxonomy.scoring.pairing import FALSE_ALARM, pair_boxes
from covaria.taxonomy.scoring.readers.coco_results import read_detections
from covaria.taxonomy.scoring.readers.labels import Labels
from covaria.taxonomy.scoring.severity import tell_of_left_out

if TYPE_CHECKING:
    import pandas

OVERLAP = 0.5


class DetectionMistakes(Mistakes):
    """`Mistakes` whose examples are the pairs of a detection and a true box.

    Attributes:
        truth: The annotations.
        pairs: (k, 2): each pair's position among the detections and among the annotations.
        missed: The positions of the annotations that no detection found. Crowds never count.
        spurious: The positions of the false alarms: detections of nothing, or second ones.
        spurious_classes: The class that each of those claims.
        ignored: How many detections lie on a crowd, or below the least score.
    """

    truth: CocoFile
    pairs: Array
    missed: Array
    spurious: Array
    spurious_classes: list[str]
    ignored: int

    @property
    def misses(self) -> int:
        """How many true boxes no detection found."""
        return len(self.missed)

    @property
    def false_alarms(self) -> int:
        """How many detections found no true box."""
        return len(self.spurious)

    def figures(self) -> dict[str, Any]:
        """Return the figures that are single numbers, by name."""
        counts = {"misses": self.misses, "false_alarms": self.false_alarms, "ignored": self.ignored}
        return super().figures() | counts

    def by_class(self) -> "pandas.DataFrame":
        """Return each annotated class's boxes found and missed, and its false alarms."""
        import pandas

        def classes_of(annotations: Array) -> Counter[str]:
            ids = (self.truth.category_ids[row] for row in annotations.tolist())
            return Counter(self.truth.categories[key] for key in ids)

        counts = {
            "found": classes_of(self.pairs[:, 1]),
            "misses": classes_of(self.missed),
            "false_alarms": Counter(self.spurious_classes),
        }
        names = list(dict.fromkeys([*self.truth.categories.values(), *self.spurious_classes]))
        columns = {title: [count[name] for name in names] for title, count in counts.items()}
        return pandas.DataFrame(columns, pandas.Index(names, name="class"))

    def __repr__(self) -> str:
        figures = super().__repr__().removesuffix(")").replace("examples", "pairs", 1)
        return f"{figures}, {self.misses:,} misses, {self.false_alarms:,} false alarms)"


def score_detections(
    detections: PathLike | Iterable[Mapping[str, Any]],
    truth: PathLike | Mapping[str, Any] | CocoFile,
    similarity: "CostsLike | None" = None,
    *,
    overlap: float = OVERLAP,
    min_score: float | None = None,
    classes: "NamesLike | None" = None,
) -> DetectionMistakes:
    """Pair detections with true boxes by overlap, whatever their class, and weigh wrong classes.

    The pairs are those of pycocotools with `useCats = 0` and no limit on detections an image.

    Args:
        detections: COCO results, as a file or a list: `image_id`, `category_id`, `bbox`, `score`.
        truth: COCO annotations, as a file or a dictionary.
        similarity: As in `score_predictions`. By default the annotations' supercategories.
        overlap: The least intersection over union of a pair.
        min_score: Ignore the detections that score less.
        classes: What each `category_id` stands for, if it is not the annotations' own id.

    Returns:
        The `DetectionMistakes`: the figures of the pairs, `misses` and `false_alarms`.

    Example:
        >>> box = {"image_id": 1, "bbox": [0, 0, 9, 9]}
        >>> pets = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
        >>> boxes = [{**box, "category_id": 1}]
        >>> truth = {"images": [{"id": 1}], "categories": pets, "annotations": boxes}
        >>> found = [{**box, "category_id": 2, "score": 0.9}]
        >>> result = score_detections(found, truth, {"cat": "pet", "dog": "pet"})
        >>> result.mistakes, result.misses, result.false_alarms
        (1, 0, 0)
    """
    require_range("overlap", overlap, 0.01, 1)
    if min_score is not None:
        require_range("min_score", min_score, -math.inf, math.inf)
    coco = read_annotations(truth)
    costs = category_costs(coco) if similarity is None else as_costs(similarity)
    found = read_detections(detections, coco, classes)
    true_classes = [coco.categories[key] for key in coco.category_ids]

    # pycocotools lists boxes by category, which decides among equal scores and equal overlaps.
    rank = {name: at for at, name in enumerate(coco.categories.values())}
    true_order = np.argsort([rank[name] for name in true_classes], kind="stable")
    class_ranks = np.array([rank.get(name, 0) for name in found.classes])
    order = np.lexsort((class_ranks, -found.scores))
    if min_score is not None:
        order = order[found.scores[order] >= min_score]
    partners = pair_boxes(
        [found.images[row] for row in order.tolist()],
        found.boxes[order],
        [coco.image_ids[row] for row in true_order.tolist()],
        coco.boxes[true_order],
        coco.crowd[true_order],
        overlap,
    )
    is_paired = partners != FALSE_ALARM
    pairs = np.column_stack([order[is_paired], true_order[partners[is_paired]]])
    pairs = pairs[~coco.crowd[pairs[:, 1]]]
    pairs = pairs[pairs[:, 1].argsort()]

    labels = [
        Labels.of([true_classes[row] for row in pairs[:, 1].tolist()], is_truth=True),
        Labels.of([found.classes[row] for row in pairs[:, 0].tolist()]),
    ]
    true, predicted = Numbering(costs, numbers="names").positions(labels)
    folder = Path(truth).parent if isinstance(truth, str | os.PathLike) else Path()
    answers = Answers(true, predicted, pairs[:, 1], len(true_classes), folder=folder)
    result = DetectionMistakes(costs, Cells.of(true, predicted), answers=answers)
    tell_of_left_out(result.cells, costs)
    result.truth, result.pairs, result.spurious = coco, pairs, np.sort(order[~is_paired])
    result.missed = np.setdiff1d(np.flatnonzero(~coco.crowd), pairs[:, 1])
    result.spurious_classes = [found.classes[row] for row in result.spurious.tolist()]
    result.ignored = len(found.classes) - len(pairs) - len(result.spurious)
    return result


def is_coco(path: PathLike) -> bool:
    """Whether a file holds COCO annotations rather than a table."""
    return Path(path).suffix.lower() == ".json" and b'"annotations"' in read_bytes(path)


def read_annotations(truth: PathLike | Mapping[str, Any] | CocoFile) -> CocoFile:
    """COCO annotations from a file or a dictionary."""
    if isinstance(truth, Mapping):
        content = json.dumps(truth, default=lambda value: value.tolist())
        return read_coco("the annotations", content.encode())
    return truth if isinstance(truth, CocoFile) else read_coco(truth)


def category_costs(coco: CocoFile) -> Costs:
    """The costs that the annotations' supercategories give, with a notice that they are used."""
    tree = {name: [coco.supercategories.get(name, "")] for name in coco.categories.values()}
    if len(tree) == 1:
        tree["anything else" if "anything else" not in tree else "another"] = [""]
    said = "The annotations' supercategories give the costs"
    logging.getLogger("covaria").warning(
        "%s; --similarity or --reference gives others.",
        said if len(set(coco.supercategories.values())) > 1 else "Each wrong class costs 1",
    )
    return Costs.from_reference(tree)

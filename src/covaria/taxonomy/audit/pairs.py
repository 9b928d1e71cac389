"""Near-duplicates that matching confirms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from covaria.errors import CovariaError
from covaria.extraction.pipeline import extract
from covaria.features import Features
from covaria.formats.exif import Exif
from covaria.imaging.decoding import decode_file
from covaria.imaging.reading import read_grey, read_reduced
from covaria.matching.neighbours import match
from covaria.matching.verification import verify
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers, map_tasks
from covaria.taxonomy.measures.base import Matched
from covaria.taxonomy.similarity import ClassSimilarity

MOST_CANDIDATES = 1000

_SIDE = 400
_REGIONS = 300
_ROUND = 24
_LEAST_MATCHES = 12
# Of either image's area. A shared logo or watermark covers less.
_LEAST_SHARE = 0.1
# A mirror image's features follow from the image's, as for a file that is stored mirrored.
_MIRRORED = Exif(orientation=2)


@dataclass(frozen=True)
class NearDuplicate:
    """Two images of different classes that show one picture. Plain copies need no `matched`."""

    images: tuple[int, int]
    matched: Matched | None


def near_duplicates(
    similarity: ClassSimilarity, workers: Workers, progress: Progress
) -> list[NearDuplicate]:
    """Pairs across classes: those that matching confirms, and then the plain copies.

    Each image's nearest one in another class is a candidate. They are matched, the most alike
    first, until a whole round of them fails or `MOST_CANDIDATES` have been tried.
    """
    labels, pictures = similarity.labelling.labels, similarity.labelling.copy_groups
    nearest, nearness = similarity.class_sums.nearest_in_other_class()
    ranked = np.argsort(-nearness, kind="stable")[: np.count_nonzero(nearness > 0)]
    ordered = np.sort(np.column_stack([ranked, nearest[ranked]])).tolist()
    candidates = list(dict.fromkeys((first, second) for first, second in ordered))[:MOST_CANDIDATES]
    found, paths = [], similarity.collection.paths
    features: dict[int, Features | None] = {}
    for start in range(0, len(candidates), _ROUND):
        pairs = candidates[start : start + _ROUND]
        features = {k: features[k] for k in features.keys() & chain(*candidates[start:])}
        new = sorted(set(chain(*pairs)) - features.keys())
        tasks = (paths[k].absolute() for k in new)
        described = map_tasks(partial(_described, _features), tasks, workers)
        features.update(zip(new, described, strict=True))
        sides = [[features[k] for k in pair] for pair in pairs]
        results = zip(pairs, map_tasks(_confirmed, sides, workers), strict=True)
        confirmed = [NearDuplicate(pair, matched) for pair, matched in results if matched]
        found += confirmed
        done = start + len(pairs)
        left = min(_ROUND, len(candidates) - done) if confirmed else 0
        progress("Seeking near-duplicates", done, done + left)
        if not confirmed:
            break
    _, firsts, groups = np.unique(pictures, return_index=True, return_inverse=True)
    copies = np.flatnonzero(labels[firsts[groups]] != labels).tolist()
    return found + [NearDuplicate((int(firsts[groups[k]]), k), None) for k in copies]


def _confirmed(sides: Sequence[Features | None]) -> Matched | None:
    """The matches that agree on one affine map, mirrored or not, if they span the picture."""
    a, b = sides
    if a is None or b is None:
        return None
    for view in (b, _MIRRORED.stored(b)):
        candidates = match(a, view)
        if len(candidates) >= _LEAST_MATCHES:
            pairs = verify(a, view, candidates, "affine").matches.pairs
            inliers = a[pairs[:, 0]], b[pairs[:, 1]]
            if len(pairs) >= _LEAST_MATCHES and max(map(_covered_share, inliers)) >= _LEAST_SHARE:
                return Matched(*inliers)
    return None


def _covered_share(regions: Features) -> float:
    try:
        area = ConvexHull(regions.centres).volume
    except (QhullError, ValueError):  # fewer than three points, or all on one line
        return 0.0
    return area / float(np.prod(regions.image_size or np.inf))


def _described(features_of: Callable[[Path], Features], path: Path) -> Features | None:
    try:
        return features_of(path)
    except CovariaError:
        return None


def _features(path: Path) -> Features:
    """Of the image at no more than the area of a square of `_SIDE`."""
    grey = read_grey(decode_file(path, at_least=_SIDE))
    small, _ = read_reduced(grey, round(max(grey.shape) * _SIDE / grey.size**0.5))
    return extract(small, descriptor="rootsift", max_features=_REGIONS)

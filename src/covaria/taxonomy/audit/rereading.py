"""Compare pairs of examples by their pixels, which are read again, in bounded memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from covaria.arrays import Array
from covaria.batch.examples import map_examples
from covaria.files.folders import Skipped
from covaria.imaging.reading import read_rgb
from covaria.imaging.resizing import resize
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_jobs
from covaria.sources.examples import Example
from covaria.taxonomy.audit.sketches import Sketch

_MOST_PIXELS_HELD = 2**25  # 400 MB as RGB floats
_MOST_REMEMBERED = 200


class Remembered:
    """What `prepare` makes of each image that is read. The latest few are kept, by position."""

    def __init__(self, prepare: Callable[[Array], Any], most: int = _MOST_REMEMBERED) -> None:
        self._prepare, self._most = prepare, most
        self.images: dict[int, Any] = {}

    def add(self, position: int, pixels: Array) -> Any:
        """Return the prepared image."""
        prepared = self.images[position] = self._prepare(pixels)
        if len(self.images) > self._most:
            del self.images[next(iter(self.images))]
        return prepared


@dataclass(frozen=True, eq=False)
class Images:
    """Examples with their sketches."""

    examples: Sequence[Example]
    sketches: Sequence[Sketch]
    workers: Workers = 1
    progress: Progress = silent

    @classmethod
    def among(
        cls,
        positions: Iterable[int],
        examples: Sequence[Example],
        sketches: Mapping[int, Sketch],
        workers: Workers,
        progress: Progress,
    ) -> tuple[Array, Self]:
        """Return those of the positions whose images were read and are not flat, and the images."""
        shown = [at for at in positions if at in sketches and len(sketches[at].keys)]
        images = cls(
            [examples[at] for at in shown], [sketches[at] for at in shown], workers, progress
        )
        return np.array(shown, np.intp), images

    def are_apart(self, first: int, second: int) -> bool:
        """Return False for two boxes of one image, which may overlap and yet are no duplicates."""
        a, b = self.examples[first], self.examples[second]
        return a.path != b.path or a.box == b.box

    def compare[T](
        self,
        tests: Mapping[tuple[int, int], Callable[[Any, Any], T]],
        side: int,
        stage: str,
        remembered: Remembered | None = None,
    ) -> dict[tuple[int, int], T]:
        """Apply each pair's test to its two RGB images, reduced to the area of a square of `side`.

        With `remembered`, the tests get the images as that prepares them.

        Returns:
            The results by pair. A pair with an image that can no longer be read has none.
        """
        if not tests:
            return {}
        batches, known = self._batches(sorted(tests), side), remembered or Remembered(np.asarray, 0)
        pictures = (found for pairs in batches for found in self._pictures(pairs, side, known))
        jobs = ((pair, (tests[pair], a, b)) for pair, a, b in pictures)
        results = map_jobs(_applied, jobs, self.workers)
        return dict(tracked(results, stage, len(tests), self.progress))

    def _batches(self, pairs: list[tuple[int, int]], side: int) -> Iterator[list[tuple[int, int]]]:
        """Runs of pairs whose images fit into memory together."""
        start, held, pixels = 0, set[int](), 0
        for end, pair in enumerate(pairs, 1):
            for position in set(pair) - held:
                width, height = self.sketches[position].size
                pixels += min(width * height, side * side)
                held.add(position)
            if pixels > _MOST_PIXELS_HELD or end == len(pairs):
                yield pairs[start:end]
                start, held, pixels = end, set(), 0

    def _pictures(
        self, pairs: list[tuple[int, int]], side: int, remembered: Remembered
    ) -> Iterator[tuple[tuple[int, int], Any, Any]]:
        """Each pair as soon as both its images are there, in one pass through the storage."""
        open_pairs = defaultdict(set)
        for pair in pairs:
            for position in pair:
                open_pairs[position].add(pair)
        held = {}
        for latest, image in self._each(list(open_pairs), side, remembered):
            held[latest] = image
            for pair in sorted(open_pairs[latest]):
                if pair[0] in held and pair[1] in held:
                    yield pair, held[pair[0]], held[pair[1]]
                    for position in pair:
                        open_pairs[position].remove(pair)
                        if not open_pairs[position]:
                            del held[position]

    def _each(
        self, positions: list[int], side: int, remembered: Remembered
    ) -> Iterator[tuple[int, Any]]:
        known = {at: remembered.images[at] for at in positions if at in remembered.images}
        yield from known.items()
        lacking = [at for at in positions if at not in known]
        examples = [self.examples[at] for at in lacking]
        for row, pixels in map_examples(partial(_read, side), list, examples, workers=self.workers):
            if not isinstance(pixels, Skipped):
                yield lacking[row], remembered.add(lacking[row], pixels)


def _read(side: int, image: Any) -> Array:
    pixels = read_rgb(image, at_least=side)
    height, width = pixels.shape[:2]
    zoom = side / (width * height) ** 0.5
    return pixels if zoom >= 1 else resize(pixels, np.ceil([zoom * width, zoom * height]).tolist())


def _applied[T](task: tuple[Callable[[Any, Any], T], Any, Any]) -> T:
    test, a, b = task
    return test(a, b)

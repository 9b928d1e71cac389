"""Small pictures of a collection's images, read once for a report to draw."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from PIL import Image

from covaria.batch.examples import map_examples
from covaria.files.folders import Skipped
from covaria.imaging.reading import read_picture
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers
from covaria.taxonomy.collection import Collection


def read_thumbnails(
    collection: Collection,
    wanted: Iterable[tuple[int, int]],
    workers: Workers = 1,
    progress: Progress = silent,
) -> Mapping[int, Image.Image]:
    """Read each example once, at the largest size at which it is wanted.

    Args:
        wanted: Pairs of a position in `collection.everything`, and the longest side in pixels.

    Returns:
        The pictures by position. Those without a readable image are missing.
    """
    sides = dict(sorted(wanted))

    def outcomes() -> Iterator[tuple[int, Image.Image | Skipped]]:
        for side in sorted(set(sides.values())):
            positions = [int(position) for position in sides if sides[position] == side]
            examples = [collection.everything[position] for position in positions]
            pictures = map_examples(partial(_thumbnail, side), list, examples, workers=workers)
            yield from ((positions[row], picture) for row, picture in pictures)

    read = tracked(outcomes(), "Reading the report's pictures", len(sides), progress)
    return {position: picture for position, picture in read if not isinstance(picture, Skipped)}


def _thumbnail(side: int, image: Any) -> Image.Image:
    picture = read_picture(image, at_least=side, brightened=True)
    zoom = side / max(picture.size)
    if zoom >= 1:
        return picture
    size = max(1, round(zoom * picture.width)), max(1, round(zoom * picture.height))
    return picture.resize(size, reducing_gap=2)

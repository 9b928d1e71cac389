"""Read and process many examples: each archive is passed through once, each image decoded once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from covaria.batch.images import map_images
from covaria.errors import CovariaError
from covaria.files.folders import Skipped
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.containers.open_files import close_containers
from covaria.sources.examples import Example, Fetched, by_image, reason_of, upright_pixels

VERSION = 1
"""Part of the cache's keys. Raise it when a box gives other pixels than before."""


class Outcome(NamedTuple):
    """What became of one example: a value, or the reason why there is none."""

    value: Any = None
    reason: str = ""


def map_examples[Read, T](
    read: Callable[[Any], Read],
    process: Callable[[list[Read]], Sequence[T]],
    examples: Sequence[Example],
    *,
    batch_size: int = 1,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
    stage: str = "Describing images",
) -> Iterator[tuple[int, T | Skipped]]:
    """Yield each example's position in `examples` and its result, in the order of storage.

    `read` gets what `Example.image` gives: a path, bytes or pixels. `process` takes up to
    `batch_size` of its results and returns one result for each; `list` returns them as they are.
    An example that cannot be read gives `Skipped`.
    """
    groups = by_image(examples)
    images = (Fetched.of([examples[row] for row in rows]) for rows in groups)
    results = map_images(
        partial(_read_examples, read),
        partial(_process_examples, process, batch_size),
        images,
        total=len(groups),
        batch_size=batch_size,
        workers=workers,
        progress=progress,
        cache=cache,
        stage=stage,
    )
    try:
        for rows, outcomes in zip(groups, results, strict=True):
            if isinstance(outcomes, Skipped):
                outcomes = [Outcome(reason=outcomes.reason)] * len(rows)
            for row, (value, reason) in zip(rows, outcomes, strict=True):
                yield row, Skipped(examples[row].path, reason) if reason else value
    finally:
        close_containers()


def _read_examples(read: Callable[[Any], object], image: Fetched) -> list[Outcome]:
    content = image.readable()
    if not any(image.boxes):
        return [Outcome(read(content))] * len(image.boxes)
    pixels, orientation = upright_pixels(content)
    outcomes = []
    for box in image.boxes:
        try:
            outcomes.append(Outcome(read(box.crop(pixels, orientation) if box else pixels)))
        except CovariaError as error:
            outcomes.append(Outcome(reason=reason_of(error)))
    return outcomes


def _process_examples(
    process: Callable[[list[Any]], Sequence[object]], batch_size: int, images: list[list[Outcome]]
) -> list[list[Outcome]]:
    readable = [one.value for outcomes in images for one in outcomes if not one.reason]
    batches = (readable[at : at + batch_size] for at in range(0, len(readable), batch_size))
    results = (result for batch in batches for result in process(batch))
    return [[one if one.reason else Outcome(next(results)) for one in each] for each in images]

"""Boxes that are given as fractions of their image's sides."""

from dataclasses import replace

from covaria.errors import CovariaError
from covaria.runtime.progress import Progress, silent, tracked
from covaria.sources.boxes.box import Box
from covaria.sources.catalogue import Catalogue
from covaria.sources.examples import by_image, reason_of, size_of

# Six decimals of a fraction leave an error below 0.005 pixels on a side of 5,000.
_DECIMALS = 2


def to_pixels(catalogue: Catalogue, first: int = 0, progress: Progress = silent) -> None:
    """Scale the boxes of the examples from `first` on. This reads the header of each image."""
    examples = catalogue.examples[first:]
    images = by_image(examples)
    for rows in tracked(images, "Reading the images' sizes", len(images), progress):
        try:
            width, height = size_of(examples[rows[0]].content())
        except CovariaError as error:
            for row in rows:
                catalogue.problems.setdefault(first + row, reason_of(error))
            continue
        for row in rows:
            if box := examples[row].box:
                edges = box.left * width, box.top * height, box.right * width, box.bottom * height
                left, top, right, bottom = (round(edge, _DECIMALS) for edge in edges)
                scaled = Box(left, top, right, bottom)
                catalogue.examples[first + row] = replace(examples[row], box=scaled)

"""A small collection that needs no download: synthetic views of scikit-image's photographs."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.files.replacing import text_kind
from covaria.files.writing import PathLike, whole_file
from covaria.imaging.reading import read_rgb
from covaria.imaging.warping import warp
from covaria.runtime.extras import import_extra

CREDITS = (
    "The views are synthetic: each class is one part of one photograph, turned, tilted, zoomed "
    "and relit at random, and its category is that photograph or the textures. Parts overlap, so "
    "some views of different classes are near-duplicates. The photographs ship with scikit-image: "
    "the astronaut (NASA) and the rocket (SpaceX) are in the public domain; the cat (Stefan van "
    "der Walt), the coffee (Rachel Michetti), the photographer (Lav Varshney), brick and gravel "
    "(CC0Textures) and grass (linolafett) are CC0."
)

# Category and class: the photograph, and the centre and half the side of the part, in pixels.
_PARTS = {
    "astronaut/astronaut's face": ("astronaut", 225, 130, 115),
    "astronaut/space suit": ("astronaut", 200, 330, 130),
    "astronaut/helmet": ("astronaut", 350, 370, 130),
    "cat/cat's left eye": ("chelsea", 170, 125, 105),
    "cat/cat's right eye": ("chelsea", 320, 135, 105),
    "cat/cat's nose": ("chelsea", 255, 200, 95),
    "coffee/cup": ("coffee", 290, 140, 130),
    "coffee/spoon": ("coffee", 380, 230, 130),
    "coffee/saucer": ("coffee", 210, 260, 130),
    "launch/rocket": ("rocket", 320, 270, 140),
    "launch/left tower": ("rocket", 160, 270, 140),
    "launch/right tower": ("rocket", 480, 270, 140),
    "photographer/camera": ("camera", 260, 170, 115),
    "photographer/tripod": ("camera", 310, 330, 130),
    "texture/brick": ("brick", 256, 256, 130),
    "texture/grass": ("grass", 256, 256, 110),
    "texture/gravel": ("gravel", 256, 256, 110),
}
_VIEW_SIDE = 200
_COMMENT = "an image of Covaria's demo"


def write_demo_collection(folder: PathLike, views: int = 10) -> None:
    """Write `views` images of each of 17 classes, in one folder a category. Always the same.

    Example:
        >>> write_demo_collection("classes", views=2)
        >>> len(list(Path("classes").glob("*/*/*.jpg")))
        34
    """
    data = import_extra("skimage.data", "demo")
    random = np.random.default_rng(0)
    with ExitStack() as files:
        for name, (source, x, y, reach) in _PARTS.items():
            photograph = read_rgb(getattr(data, source)())
            for number in range(1, views + 1):
                view = Image.fromarray(_random_view(photograph, (x, y), reach, random))
                path = Path(folder, name, f"view-{number:02}.jpg")
                draft = files.enter_context(whole_file(path, text_kind(_COMMENT, _COMMENT)))
                view.save(draft, quality=90, comment=_COMMENT)


def _random_view(
    photograph: Array, centre: tuple[int, int], reach: int, random: np.random.Generator
) -> Array:
    """The square of half-side `reach` about a centre: turned, zoomed, tilted, moved and relit."""
    angle = np.radians(random.uniform(-25, 25))
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, sin], [-sin, cos]]) * 2 * reach / _VIEW_SIDE
    zoom = np.eye(2) * random.uniform(0.75, 1.1)
    tilt = random.uniform(-0.12, 0.12, (2, 2))
    linear = turn @ (zoom + tilt)
    moved_centre = centre + reach * random.uniform(-0.2, 0.2, 2)
    # The view's middle, (side / 2, side / 2), must land on that centre.
    corner = moved_centre - linear.sum(axis=1) * _VIEW_SIDE / 2
    to_photograph = np.vstack([np.column_stack([linear, corner]), [0, 0, 1]])
    view = warp(photograph, np.linalg.inv(to_photograph), (_VIEW_SIDE, _VIEW_SIDE), samples=1)
    gamma, gain = random.uniform(0.7, 1.3), random.uniform(0.85, 1)
    return (255 * view**gamma * gain).astype(np.uint8)

"""A collection's thumbnails, ready for a page."""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image

from covaria.imaging.resizing import rescaled
from covaria.report.drawing import draw_matches
from covaria.report.page import image_uri
from covaria.taxonomy.measures.base import Matched

CARD_SIDE = 128
MATCHES_SIDE = 480

_DRAWN_MATCHES = 12
_MATCHES_HEIGHT = 260
_WIDEST_PICTURE = 600


class Pictures:
    """Data URIs of images, by position in `Collection.everything`. None if there is no picture."""

    def __init__(self, thumbnails: Mapping[int, Image.Image]) -> None:
        self._thumbnails = thumbnails

    def __bool__(self) -> bool:
        return bool(self._thumbnails)

    def thumbnail(self, position: int, side: int = CARD_SIDE) -> str | None:
        """One image, at most `side` pixels long."""
        if position not in self._thumbnails:
            return None
        picture = self._thumbnails[position].copy()
        picture.thumbnail((side, side))
        return image_uri(picture)

    def matches(self, positions: Iterable[int], matched: Matched) -> str | None:
        """Two images side by side, with some of their matched regions."""
        first, second = map(self._thumbnails.get, positions)
        if not (first and second):
            return None
        a, b = matched.first, matched.second
        flattest = min(picture.height / picture.width for picture in (first, second))
        height = max(1, min(_MATCHES_HEIGHT, int(_WIDEST_PICTURE * flattest)))
        a = rescaled(a, a.image_size or first.size, first.size)
        b = rescaled(b, b.image_size or second.size, second.size)
        pairs = np.arange(0, len(a), len(a) // _DRAWN_MATCHES + 1).repeat(2)
        return image_uri(draw_matches(first, a, second, b, pairs, height=height))

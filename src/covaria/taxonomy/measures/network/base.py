"""What the learned measure needs of a network, whichever engine runs it."""

from abc import ABC, abstractmethod

from PIL import Image

from covaria.arrays import Array

VERSION = 1
"""That of the learned measure. Raise it when a network gives an image other tokens."""
PATCHES_A_SIDE = 11
"""For DINOv2: 154 pixels. With fewer, images are less often nearest their own class."""


class Network(ABC):
    """A loaded vision model. Any number of threads may call it.

    Attributes:
        identity: Plain data that changes whenever the weights or the engine do.
        least_side: Images need not be decoded at more than this many pixels a side.
        has_class_token: Whether `tokens` gives two rows.
    """

    identity: object
    least_side: int
    has_class_token: bool

    @abstractmethod
    def reduced(self, picture: Image.Image) -> Image.Image:
        """An RGB picture without the pixels that the network has no use for."""

    @abstractmethod
    def tokens(self, picture: Image.Image) -> Array:
        """(1 or 2, d): the mean of the patch tokens, then the class token if there is one."""


def first_line(error: BaseException) -> str:
    """The cause that another library gives, short enough for a message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__

"""The photographs that the package's weights are fitted on.

They come with scikit-image (`pip install ".[demo]"`), are CC0 or in the public domain, and are in
no benchmark.
"""

from skimage import data

import covaria

NAMES = [
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "immunohistochemistry",
    "rocket",
    "text",
]


def grey_photographs():
    return [covaria.read_image(getattr(data, name)()) for name in NAMES]

"""Draw docs/images/matches.jpg, from NASA's public-domain portrait in scikit-image."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from skimage.data import astronaut

import covaria
from covaria.imaging.warping import warp
from covaria.report.matches import PICTURE, write_match

photo = astronaut()
homography = np.array([[1.0, -0.2, 110], [0.38, 0.92, 10], [8e-4, 0, 1]])
view = warp(photo, homography, (460, 512), border=255).round().astype(np.uint8)
with TemporaryDirectory() as folder:
    write_match(Path(folder), covaria.match_images(photo, view, max_features=600), photo, view)
    with Image.open(Path(folder, PICTURE)) as picture:
        picture.thumbnail((900, 900), Image.Resampling.LANCZOS)
        picture.save(
            Path(__file__).parents[1] / "docs/images/matches.jpg", quality=78, optimize=True
        )

"""Draw docs/images/matches.jpg, from NASA's public-domain portrait in scikit-image."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image
from skimage.data import astronaut

import covaria
from covaria.report.matches import PICTURE, write_match

photo = astronaut()
corners = np.float32([[0, 0], [512, 0], [512, 512], [0, 512]])
slanted = np.float32([[110, 10], [430, 130], [350, 440], [10, 500]])
homography = cv2.getPerspectiveTransform(corners, slanted)
view = cv2.warpPerspective(photo, homography, (440, 512), borderValue=(255, 255, 255))
with TemporaryDirectory() as folder:
    write_match(Path(folder), covaria.match_images(photo, view, max_features=600), photo, view)
    with Image.open(Path(folder, PICTURE)) as picture:
        picture.thumbnail((900, 900), Image.Resampling.LANCZOS)
        picture.save(
            Path(__file__).parents[1] / "docs/images/matches.jpg", quality=78, optimize=True
        )

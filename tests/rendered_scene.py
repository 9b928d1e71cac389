"""Views of three textured walls that meet in a corner, from known cameras."""

import cv2
import numpy as np
from PIL import Image
from skimage import data

SIZE, FOCAL = (480, 360), 576


def render_views(folder, count=5):
    """Write view0.png and so on. Returns the cameras' centres."""
    folder.mkdir(parents=True, exist_ok=True)
    textures = [data.astronaut()[..., 1], data.gravel(), data.coffee()[..., 1]]
    x, y = np.meshgrid(*(np.arange(side) + 0.5 - side / 2 for side in SIZE))
    centres = []
    for index, angle in enumerate(np.linspace(0.45, 1.1, count)):
        centre = np.array([2 * np.cos(angle), 2 * np.sin(angle), 1.1 + 0.15 * (index % 2)])
        forward = (0.25 - centre) / np.linalg.norm(0.25 - centre)
        right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
        rays = np.dstack([x, y, np.full_like(x, FOCAL)]) @ [
            right,
            np.cross(forward, right),
            forward,
        ]
        depths = np.where(rays < 0, -centre / np.minimum(rays, -1e-9), np.inf)
        points = centre + rays * depths.min(axis=2, keepdims=True)
        walls = [
            cv2.remap(
                texture, *(np.delete(points, axis, 2) * 300).astype("f4").transpose(2, 0, 1), 1
            )
            for axis, texture in enumerate(textures)
        ]
        Image.fromarray(np.choose(depths.argmin(axis=2), walls)).save(folder / f"view{index}.png")
        centres.append(centre)
    return np.array(centres)

"""Collections of any size: each image is its own crop and turn of a Caltech-101 photograph."""

import numpy as np
import timing
from PIL import Image


def collection(work, images):
    """The folder of that many images, made on first use: 50 classes at 1,000, and else 256."""
    folder, classes = work / f"views-{images}", 50 if images <= 1000 else 256
    sources = [sorted(c.iterdir()) for c in sorted((timing.data_folder() / "caltech101").iterdir())]
    for index in range(images):
        view, label = divmod(index, classes)
        path = folder / f"{label:03}" / f"{view:03}.jpg"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            photographs = sources[label % len(sources)]
            _view(photographs[view % len(photographs)], index).save(path, quality=90)
    return folder


def _view(path, seed):
    random, image = np.random.default_rng(seed), Image.open(path).convert("RGB")
    angle, zoom = random.uniform(-0.3, 0.3), random.uniform(0.65, 0.9)
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = np.array(image.size) / 2
    shift = centre * (1 + random.uniform(zoom - 1, 1 - zoom, 2)) - linear @ centre
    mapping = np.column_stack([linear, shift]).ravel().tolist()
    return image.transform(image.size, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)


def photograph(work):
    """A JPEG of 40 megapixels, tiled with the Oxford images so that it has their detail."""
    path = work / "40-megapixels.jpg"
    if not path.exists():
        tiles = sorted(timing.data_folder().glob("oxford/*/img[123].png"))
        whole = Image.new("RGB", (7600, 5300))
        corners = [(x, y) for y in range(0, 5300, 510) for x in range(0, 7600, 760)]
        for index, corner in enumerate(corners):
            whole.paste(Image.open(tiles[index % len(tiles)]), corner)
        whole.save(path, quality=92)
    return path

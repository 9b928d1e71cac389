"""Images and collections of any size, made from the data folder's photographs."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.inputs import data
from benchmarks.settings import few, sized, work_folder

_CAMERA_QUALITY = 92


class Images(NamedTuple):
    """Byte images of one size, and how often to time them."""

    megapixels: str
    images: list
    rounds: int


def three_sizes():
    """50 images of Caltech-101, the eight first Oxford images, and a mosaic of Oxford images."""
    tiles = [data.grey(file)[:500, :750] for file in data.files("oxford/*/img[1246].png")]
    mosaic = np.block([tiles[start::8] for start in range(8)])
    return [
        Images("0.06", [data.grey(file) for file in few(data.files("caltech101/*/*0007.jpg"))], 3),
        Images("0.5", few(data.first_views()), 3),
        Images("12", [sized(mosaic, mosaic[:200, :200].copy())], 2),
    ]


def collection(images):
    """A folder of crops and turns of Caltech-101: 50 classes up to 1,000 images, and else 256."""
    folder = work_folder() / f"views-{images}"
    classes = sized(50 if images <= 1000 else 256, 4)
    sources = [sorted(each.iterdir()) for each in data.files("caltech101/*")]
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


def tiled_jpeg(width, height):
    """A colour JPEG, tiled with the Oxford images so that it has their detail."""
    width, height = sized((width, height), (width // 8, height // 8))
    path = work_folder() / f"{width}x{height}.jpg"
    if not path.exists():
        tiles, whole = data.files("oxford/*/img[123].png"), Image.new("RGB", (width, height))
        corners = [(x, y) for y in range(0, height, 510) for x in range(0, width, 760)]
        for index, corner in enumerate(corners):
            whole.paste(Image.open(tiles[index % len(tiles)]), corner)
        whole.save(path, quality=_CAMERA_QUALITY)
    return path


def pieces_of(jpeg, count=16, width=800, height=600):
    """JPEGs of half a megapixel, cut from a larger one at random places."""
    whole, random = Image.open(jpeg), np.random.default_rng(0)
    corners = random.integers([whole.width - width, whole.height - height], size=(count, 2))
    paths = []
    for x, y in few(corners.tolist()):
        paths.append(jpeg.with_stem(f"{jpeg.stem}-{x}-{y}"))
        whole.crop((x, y, x + width, y + height)).save(paths[-1], quality=_CAMERA_QUALITY)
    return paths

"""Copies of photographs and wrong labels, planted at random."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def resized(image, random):
    zoom = random.uniform(0.4, 0.8) if min(image.size) > 64 else random.uniform(1.2, 3)
    size = [round(side * zoom) for side in image.size] if random.random() < 0.7 else (128, 128)
    return image.resize(size, random.choice([Image.BILINEAR, Image.BICUBIC, Image.LANCZOS]))


def recompressed(image, random):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(random.integers(20, 70)))
    return Image.open(file)


def recoloured(image, random):
    hue, saturation, value = image.convert("HSV").split()
    shift, gamma = int(random.integers(20, 236)), 2 ** random.uniform(-0.8, 0.8)
    other_hue = hue.point(lambda level: (level + shift) % 256)
    choices = [
        image.convert("L"),
        Image.merge("RGB", image.split()[::-1]),
        Image.merge("HSV", [other_hue, saturation, value]),
        image.point(lambda level: 255 * (level / 255) ** gamma),
        ImageEnhance.Brightness(image).enhance(random.choice([0.6, 1.3])),
        ImageEnhance.Contrast(ImageEnhance.Color(image).enhance(1.6)).enhance(1.3),
    ]
    return choices[random.integers(len(choices))].convert("RGB")


def mirrored(image, random):
    return ImageOps.mirror(image)


def cropped(image, random):
    """To 70% of each side, which is half the area, at any place."""
    left, top = random.uniform(0, 0.3, 2)
    return image.crop(tuple(np.array([left, top, left + 0.7, top + 0.7]) * (image.size * 2)))


def turned(image, random):
    """By any angle, on the same canvas or a larger one, with black or white corners."""
    expand, fill = random.random() < 0.5, str(random.choice(["black", "white"]))
    return image.rotate(random.uniform(0, 360), Image.BICUBIC, expand, fillcolor=fill)


def combined(image, random):
    """Cropped, mirrored, recoloured and recompressed."""
    for change in cropped, mirrored, recoloured, recompressed:
        image = change(image, random)
    return image


CHANGES = [resized, recompressed, recoloured, mirrored, cropped, turned, combined]


def planted_copies(files, each, seed):
    """Yield `each` times for every change: its name, a file, and the changed picture."""
    random = np.random.default_rng(seed)
    for turn, at in enumerate(random.permutation(len(files))[: each * len(CHANGES)]):
        change = CHANGES[turn % len(CHANGES)]
        yield change.__name__, files[at], change(Image.open(files[at]).convert("RGB"), random)


def planted_labels(labels, share, seed):
    """Return the labels with a share of them moved to other classes, and the mask of those."""
    random, classes = np.random.default_rng(seed), labels.max() + 1
    is_wrong = random.permutation(len(labels)) < round(share * len(labels))
    return (labels + is_wrong * random.integers(1, classes, len(labels))) % classes, is_wrong

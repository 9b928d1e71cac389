"""The default measure: the features of a pretrained network."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.imaging.reading import ImageLike, as_bytes, read_picture
from covaria.taxonomy.measures.base import Comparison, Measure
from covaria.taxonomy.measures.margins import without_empty_margins
from covaria.taxonomy.measures.network.base import VERSION, Network
from covaria.taxonomy.measures.network.weights import (
    DEFAULT_MODEL,
    converted_graphs,
    default_folder,
)
from covaria.taxonomy.measures.vectors import DotProducts

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Learned(Measure):
    """What a pretrained network sees: mostly the kind of object, and less its background.

    Classes are compared by the mean of the patch tokens, and single images by the class token.
    DINOv2 on the CPU runs at 8 bits in the base install. The rest needs the extra `learned`.

    Attributes:
        model: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        device: A PyTorch device, such as "cpu", "cuda" or "mps".
    """

    name: ClassVar[str] = "learned"
    version: ClassVar[int] = VERSION
    compares: ClassVar[str] = (
        "whole images through a pretrained network, which responds mostly to the kind of object"
    )
    model: str = DEFAULT_MODEL
    device: str = "cpu"

    def __post_init__(self) -> None:
        # Absolute, since a cluster's workers have another working directory.
        folder = Path(self.model).expanduser()
        is_folder = self.model != DEFAULT_MODEL and folder.is_dir()
        object.__setattr__(self, "model", str(folder.absolute() if is_folder else self.model))

    def prepare(self) -> None:
        self._network()

    def cache_identity(self) -> object:
        """Return a digest of the loaded model, since its name may come to mean other weights."""
        return self._network().identity

    def read(self, path: ImageLike) -> Array:
        network = self._network()
        picture = read_picture(without_empty_margins(path, network.least_side), brightened=True)
        return np.asarray(network.reduced(picture)) / np.float32(255)

    def describe(self, images: list[Array]) -> Sequence[Array]:
        """Return a vector of length 1 an image: its mean patch token, then any class token."""
        tokens = (self._network().tokens(Image.fromarray(as_bytes(image))) for image in images)
        return [unit_rows(rows).ravel() * np.float32(len(rows) ** -0.5) for rows in tokens]

    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        if not self._network().has_class_token:
            return DotProducts(descriptions, labels)
        width = len(descriptions[0]) // 2
        patch_means = [description[:width] for description in descriptions]
        class_tokens = [description[width:] for description in descriptions]
        return DotProducts(patch_means, labels, image_vectors=class_tokens)

    def image_vector(self, description: Array) -> Array:
        return np.split(description, 2)[1] if self._network().has_class_token else description

    def _network(self) -> Network:
        with _LOADING:  # Or else each of a worker's threads would load its own.
            return _load(self.model, self.device, _stamps(self.model))


def _stamps(model: str) -> tuple[tuple[str, int, int], ...]:
    """What changes when a model's folder is written again."""
    files = [] if model == DEFAULT_MODEL else filter(Path.is_file, Path(model).glob("*"))
    return tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


@lru_cache(maxsize=1)
def _load(model: str, device: str, stamps: object) -> Network:
    """Load a model on first use. `stamps` only keeps an outdated one from being recalled."""
    from covaria.taxonomy.measures.network.dinov2 import Dinov2, holds_dinov2
    from covaria.taxonomy.measures.network.pytorch import PyTorchNetwork

    place = str(default_folder()) if model == DEFAULT_MODEL else model
    if device == "cpu" and Path(place).is_dir() and holds_dinov2(Path(place)):
        return Dinov2(Path(place), converted_graphs() if model == DEFAULT_MODEL else None)
    return PyTorchNetwork(place, device)

"""The learned measure: the mean of a Hugging Face vision model's last feature map."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import CovariaError, require
from covaria.imaging.reading import as_bytes, read_picture, read_rgb
from covaria.runtime.keys import key_of
from covaria.taxonomy.measures.base import Measure
from covaria.taxonomy.measures.vectors import DotProducts
from covaria.taxonomy.statistics.class_sums import Comparison

# More than any common model's input, and small enough to hold a batch.
_SHORT_SIDE = 600
# PyTorch spreads one batch over the cores itself. Other workers decode images meanwhile.
_ONE_BATCH_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Learned(Measure):
    """Features of a pretrained network. Needs the extra `learned`.

    Attributes:
        model: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        device: A PyTorch device, such as "cpu", "cuda" or "mps".
    """

    name: ClassVar[str] = "learned"
    batch_size: ClassVar[int] = 8
    model: str = "facebook/dinov2-small"
    device: str = "cpu"

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", str(self.model))
        require(
            all(map(find_spec, ["torch", "transformers"])),
            "the learned measure needs PyTorch and transformers: install Covaria's extra "
            "'learned', with pip install '.[learned]' in its folder",
        )

    def prepare(self) -> None:
        _load(self.model, self.device)

    def cache_identity(self) -> bytes | None:
        """A digest of the loaded model, since its name may come to mean other weights."""
        processor, network = _load(self.model, self.device)
        weights = [key_of(values.cpu().numpy()) for values in network.state_dict().values()]
        return key_of(processor.to_json_string(), network.config.to_json_string(), weights)

    def read(self, path: Path) -> Array:
        picture = read_picture(path, at_least=_SHORT_SIDE, brightened=True)
        return read_rgb(picture.reduce(max(1, min(picture.size) // _SHORT_SIDE)))

    def describe(self, images: list[Array]) -> Sequence[Array]:
        import torch

        pictures = [Image.fromarray(as_bytes(image)) for image in images]
        with _ONE_BATCH_AT_A_TIME, torch.inference_mode():
            processor, network = _load(self.model, self.device)
            pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
            states = network(pixel_values=pixels.to(self.device)).last_hidden_state
        if states.ndim == 4:  # A convolutional network's (batch, channel, row, column).
            states = states.flatten(2).transpose(1, 2)
        elif hasattr(getattr(network, "embeddings", None), "cls_token"):
            states = states[:, 1 + getattr(network.config, "num_register_tokens", 0) :]
        return list(unit_rows(states.mean(dim=1).cpu().numpy()))

    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        return DotProducts(np.array(descriptions), labels)


@lru_cache(maxsize=1)
def _load(model: str, device: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise CovariaError(f"cannot use the device {device!r}: {_first_line(error)}") from error
    try:
        processor = AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
        network = AutoModel.from_pretrained(model, trust_remote_code=False, dtype=torch.float32)
    except (OSError, ValueError, ImportError) as error:
        raise CovariaError(f"cannot load the vision model {model}: {_first_line(error)}") from error
    # CLIP and its kin hold a text model too.
    return processor, getattr(network, "vision_model", network).to(device).eval()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

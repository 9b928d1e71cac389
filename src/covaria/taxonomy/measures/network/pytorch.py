"""Any vision model of the transformers library, on any PyTorch device. Needs the extra."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.runtime.extras import import_extra
from covaria.runtime.keys import settings_key
from covaria.taxonomy.measures.network.base import Network, first_line
from covaria.taxonomy.measures.network.dinov2 import SquareInput

# More than any common model's input.
_SHORT_SIDE = 600
# Rounding on a GPU stays far below this, and a random mask far above.
_REPEATABLE = 1e-3
# PyTorch spreads one image over the cores itself. Other workers decode images meanwhile.
_ONE_IMAGE_AT_A_TIME = threading.Lock()


class PyTorchNetwork(Network):
    """A model from the hub or a folder, in float32. Code that comes with it is never run."""

    def __init__(self, model: str, device: str) -> None:
        self._torch = import_extra("torch", "learned")
        import_extra("transformers", "learned")
        try:
            self._torch.zeros(1, device=device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise CovariaError(f"cannot use the device {device!r}: {first_line(error)}") from error
        self._device = device
        try:
            self._load(model)
            probe = Image.radial_gradient("L").convert("RGB")
            first, second = self.tokens(probe), self.tokens(probe)
        # Each architecture has its own way to refuse an image, or its own damaged files.
        except Exception as error:
            cause = first_line(error)
            raise CovariaError(f"cannot load the vision model {model}: {cause}") from error
        require(
            np.linalg.norm(first - second) <= _REPEATABLE * np.linalg.norm(first),
            f"cannot use the model {model}: it gives one image another vector each time",
        )
        self.has_class_token = len(first) == 2

    @cached_property
    def identity(self) -> object:  # type: ignore[override]
        weights = self._network.state_dict().values()
        digests = [settings_key(values.cpu().numpy()) for values in weights]
        processor = type(self._processor).__name__, self._processor.to_json_string()
        return processor, self._network.config.to_json_string(), digests

    def reduced(self, picture: Image.Image) -> Image.Image:
        if self._square:
            return self._square.squeezed(picture)
        return picture.reduce(max(1, min(picture.size) // _SHORT_SIDE))

    def tokens(self, picture: Image.Image) -> Array:
        if self._square:
            pixels = self._torch.from_numpy(self._square.pixels(picture)[None])
        else:
            pixels = self._processor(images=[picture], return_tensors="pt")["pixel_values"]
        with _ONE_IMAGE_AT_A_TIME, self._torch.inference_mode():
            output = self._network(pixel_values=pixels.to(self._device), **self._arguments)
        states = output.last_hidden_state[0].cpu().numpy()
        if states.ndim == 3:  # A convolutional network's (channel, row, column).
            return states.mean(axis=(1, 2))[None]
        patches = _patch_rows(self._network.config, len(states), pixels.shape[-2:])
        mean = states[patches].mean(axis=0)
        return np.stack([mean, states[0]]) if patches.start else mean[None]

    def _load(self, model: str) -> None:
        from transformers import AutoModel

        # Some versions hide the short name without torchvision, though the class works without it.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        network, loading = AutoModel.from_pretrained(
            model, trust_remote_code=False, dtype=self._torch.float32, output_loading_info=True
        )
        # Missing weights are drawn at random. A pooler's do not reach the last hidden state.
        missing = sorted(name for name in loading["missing_keys"] if "pooler" not in name)
        require(not missing, f"its files lack weights, such as {''.join(missing[:1])}")
        # CLIP and its kin hold a text model too.
        self._network = getattr(network, "vision_model", network).to(self._device).eval()
        self._processor = AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
        config = self._network.config
        self._square = None
        if config.model_type == "dinov2":  # The same measure on every device.
            self._square = SquareInput(config.patch_size, self._processor.to_dict())
        self.least_side = self._square.side if self._square else _SHORT_SIDE
        self._arguments = {}
        if config.model_type == "vit_mae":  # It hides and shuffles patches at random.
            config.mask_ratio = 0.0
            order = self._torch.arange((config.image_size // config.patch_size) ** 2)
            self._arguments["noise"] = order[None].float().to(self._device)


def _patch_rows(config: Any, count: int, size: tuple[int, int]) -> slice:
    """Which of `count` tokens are patches. Class, distillation and register tokens come first."""
    patch = getattr(config, "patch_size", None)
    if not isinstance(patch, int):
        return slice(0, count)
    end = count - getattr(config, "num_detection_tokens", 0)
    patches = (size[0] // patch) * (size[1] // patch)
    return slice(max(end - patches, 0), end)  # Networks that merge patches have no other tokens.

"""DINOv2 (Oquab et al. 2023) at 8 bits in ONNX Runtime, built from its published weights.

An image runs alone, since the range of its bytes would otherwise depend on its batch.
"""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors import safe_open

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_value
from covaria.runtime.keys import settings_key
from covaria.taxonomy.measures.network.base import PATCHES_A_SIDE, VERSION, Network, first_line
from covaria.taxonomy.measures.network.weights import (
    CONFIG_FILE,
    PROCESSOR_FILE,
    WEIGHTS_FILE,
    file_digest,
)

_IMAGENET_COLOURS = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class SquareInput:
    """How DINOv2 is shown a picture: whole, squeezed to a square, with standardised colours."""

    def __init__(self, patch_size: int, processor: dict[str, Any]) -> None:
        self.side = PATCHES_A_SIDE * patch_size
        colours = _IMAGENET_COLOURS | processor
        # Shaped (3, 1, 1), and on the scale of bytes.
        self._mean = 255 * np.array(colours["image_mean"], np.float32).reshape(-1, 1, 1)
        self._deviation = 255 * np.array(colours["image_std"], np.float32).reshape(-1, 1, 1)

    def squeezed(self, picture: Image.Image) -> Image.Image:
        """The picture at the network's size."""
        return picture.resize((self.side, self.side), Image.Resampling.BICUBIC)

    def pixels(self, picture: Image.Image) -> Array:
        """(3, side, side) float32."""
        planes = np.asarray(self.squeezed(picture)).transpose(2, 0, 1).astype(np.float32, "C")
        return (planes - self._mean) / self._deviation


def holds_dinov2(folder: Path) -> bool:
    """Whether a folder has a model that `Dinov2` can run."""
    config = _read_json(folder / CONFIG_FILE)
    return (
        config.get("model_type") == "dinov2"
        and config.get("hidden_act", "gelu") == "gelu"
        and not config.get("use_swiglu_ffn")
        and (folder / WEIGHTS_FILE).is_file()
    )


class Dinov2(Network):
    """The model in a folder for which `holds_dinov2`. `graphs` keeps its converted form."""

    has_class_token = True

    def __init__(self, folder: Path, graphs: Cache | None = None) -> None:
        config, processor = _read_json(folder / CONFIG_FILE), _read_json(folder / PROCESSOR_FILE)
        try:
            digest = file_digest(folder / WEIGHTS_FILE)
            self._input = SquareInput(config["patch_size"], processor)
            key = settings_key("DINOv2 graph", VERSION, digest, json.dumps(config))
            self._session = _session(cached_value(graphs, key, partial(_graph, folder, config)))
            self._input_name = self._session.get_inputs()[0].name
            self.tokens(Image.new("RGB", (1, 1)))
        except KeyError as error:
            raise CovariaError(f"cannot load the model in {folder}: it lacks {error}") from error
        except Exception as error:  # The errors of ONNX Runtime have no narrower class in common.
            raise CovariaError(f"cannot load the model in {folder}: {first_line(error)}") from error
        self.least_side = self._input.side
        self.identity = digest, json.dumps([config, processor]), _runtime().__version__

    def reduced(self, picture: Image.Image) -> Image.Image:
        return self._input.squeezed(picture)

    def tokens(self, picture: Image.Image) -> Array:
        [states] = self._session.run(None, {self._input_name: self._input.pixels(picture)})
        return np.stack([states[1:].mean(axis=0), states[0]])


def _graph(folder: Path, config: dict[str, Any]) -> Array:
    # Importing onnx and converting the weights take a second, which a kept graph saves.
    from covaria.taxonomy.measures.network.dinov2_graph import Dinov2Graph

    with safe_open(folder / WEIGHTS_FILE, "numpy") as weights:
        return Dinov2Graph(config, weights).serialised()


def _session(graph: Array) -> Any:
    """An `InferenceSession` that computes on the thread that calls it."""
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # The workers share out the images.
    options.log_severity_level = 4  # Failures are raised, and need not be printed too.
    # Higher levels swap in fused operators, whose rounding may depend on the processor.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return runtime.InferenceSession(graph.tobytes(), options, providers=["CPUExecutionProvider"])


def _runtime() -> Any:
    """ONNX Runtime, without the usage reports that its makers' builds send by default."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read once, at the import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _read_json(path: Path) -> dict[str, Any]:
    """A model's settings, which are empty if it has no such file."""
    try:
        settings = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise CovariaError(f"cannot read {path}: {first_line(error)}") from error
    require(isinstance(settings, dict), f"{path} holds no model's settings")
    return settings

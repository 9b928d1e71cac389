"""DINOv2's published weights as an ONNX graph at 8 bits.

Rounding to bytes magnifies any difference in the last bit, so the graph keeps to operators that
give the same bits with AVX2 and with AVX-512, and the weights are prepared in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.taxonomy.measures.network.base import PATCHES_A_SIDE
from covaria.taxonomy.measures.network.graph import INPUT, OMITTED, Graph
from covaria.taxonomy.measures.network.quantising import mixing_rotation, quantised


class Linear(NamedTuple):
    """The map x ↦ x @ matrix + bias."""

    matrix: Array
    bias: Array


class Dinov2Graph:
    """Writes the graph from (3, side, side) pixels to (1 + patches, width) final states.

    Between the layers the states are held rotated, as x @ R. Each layer that reads them has Rᵀ
    folded into its matrix, and each that adds to them has R, so the rotation costs no time.
    """

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        # A model with a classifier on top has this prefix on its names.
        self._names = {name.removeprefix("dinov2."): name for name in weights.keys()}  # noqa: SIM118
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-6)
        self._rotation = mixing_rotation(self._width)
        side = PATCHES_A_SIDE * config["patch_size"]
        self._graph = Graph((3, side, side))

    def serialised(self) -> Array:
        """The bytes of the ONNX model."""
        add = self._graph.add
        states = self._embedded()
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            states = add("Add", states, self._attention(layer, states))
            states = add("Add", states, self._perceptron(layer, states))
        states = add("MatMul", states, self._rotation.T)
        gain, offset = self._tensor("layernorm.weight"), self._tensor("layernorm.bias")
        states = add("LayerNormalization", states, gain, offset, epsilon=self._epsilon)
        return self._graph.serialised(states)

    def _embedded(self) -> str:
        """The class token and a token for each patch, with their positions added."""
        add, patch = self._graph.add, self._config["patch_size"]
        blocks = add("Reshape", INPUT, np.array([3, PATCHES_A_SIDE, patch, PATCHES_A_SIDE, patch]))
        patches = add("Transpose", blocks, perm=[1, 3, 0, 2, 4])
        patches = add("Reshape", patches, np.array([PATCHES_A_SIDE**2, -1]))
        projection = self._linear("embeddings.patch_embeddings.projection")
        tokens = add("MatMul", patches, projection.matrix @ self._rotation)
        positions = self._tensor("embeddings.position_embeddings")[0]
        offsets = (_resized_table(positions[1:]) + projection.bias) @ self._rotation
        class_token = (self._tensor("embeddings.cls_token")[0] + positions[0]) @ self._rotation
        return add("Concat", class_token, add("Add", tokens, offsets), axis=0)

    def _attention(self, layer: str, states: str) -> str:
        add, head_width = self._graph.add, self._width // self._heads
        parts = [
            self._linear(f"{layer}.attention.attention.{name}", self._config.get("qkv_bias", True))
            for name in ("query", "key", "value")
        ]
        joined = Linear(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))
        projected = self._reading(states, f"{layer}.norm1", joined)
        by_head = add("Reshape", projected, np.array([-1, 3 * self._heads, head_width]))
        queries, keys, values = self._graph.split(add("Transpose", by_head, perm=[1, 0, 2]), 3)
        scores = add("FusedMatMul", queries, keys, transB=1, alpha=head_width**-0.5)
        # Softmax, spelled out: the operator sums in an order that depends on the processor.
        shares = add("Exp", add("Sub", scores, add("ReduceMax", scores, axes=[2])))
        mixed = add("Div", add("MatMul", shares, values), add("ReduceSum", shares, np.array([2])))
        mixed = add("Reshape", add("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, self._width]))
        return self._writing(mixed, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")

    def _perceptron(self, layer: str, states: str) -> str:
        hidden = self._reading(states, f"{layer}.norm2", self._linear(f"{layer}.mlp.fc1"))
        hidden = self._graph.add("Gelu", hidden)
        return self._writing(hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")

    def _reading(self, states: str, norm: str, linear: Linear) -> str:
        """Normalise the states and map them: (x · gain + offset) @ matrix + bias."""
        gain, offset = self._tensor(f"{norm}.weight"), self._tensor(f"{norm}.bias")
        ones = np.ones(self._width)
        normalised = self._graph.add("LayerNormalization", states, ones, epsilon=self._epsilon)
        matrix = (self._rotation.T * gain) @ linear.matrix
        return self._at_8_bits(normalised, Linear(matrix, offset @ linear.matrix + linear.bias))

    def _writing(self, values: str, name: str, layer_scale: str) -> str:
        """Map values to a change of the states: (x @ matrix + bias) · scale."""
        linear = self._linear(name)
        to_states = self._tensor(f"{layer_scale}.lambda1")[:, None] * self._rotation
        return self._at_8_bits(values, Linear(linear.matrix @ to_states, linear.bias @ to_states))

    def _at_8_bits(self, values: str, linear: Linear) -> str:
        integers, scales = quantised(linear.matrix)
        operator = "DynamicQuantizeMatMul"
        return self._graph.add(operator, values, integers, scales, OMITTED, linear.bias)

    def _linear(self, name: str, has_bias: bool = True) -> Linear:
        weight = self._tensor(f"{name}.weight")
        bias = self._tensor(f"{name}.bias") if has_bias else np.zeros(len(weight))
        return Linear(weight.reshape(len(weight), -1).T, bias)

    def _tensor(self, name: str) -> Array:
        values = self._weights.get_tensor(self._names[name]).astype(np.float64)
        require(np.isfinite(values).all(), f"{name} holds NaN or infinite values")
        return values


def _resized_table(positions: Array) -> Array:
    """A square table of (n², width) positions for our grid, by PyTorch's bicubic interpolation."""
    count = round(len(positions) ** 0.5)
    centres = (np.arange(PATCHES_A_SIDE) + 0.5) * count / PATCHES_A_SIDE - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    distances = np.abs(taps - centres[:, None])
    a = -0.75  # Keys's cubic kernel. Pillow and SciPy have other cubics.
    near = (a + 2) * distances**3 - (a + 3) * distances**2 + 1
    far = a * (distances**3 - 5 * distances**2 + 8 * distances - 4)
    chosen = np.eye(count)[taps.clip(0, count - 1).astype(int)]
    resizing = np.einsum("it,itn->in", np.where(distances <= 1, near, far), chosen)
    return np.kron(resizing, resizing) @ positions

"""A DINOv2 with random weights, small enough to need neither a download nor PyTorch."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, LAYERS, PATCH = 32, 2, 4


def write_tiny_dinov2(folder, seed=0, prefix=""):
    random, weights = np.random.RandomState(seed), {}

    def add(name, *shape, mean=0.0, deviation=0.3):
        weights[prefix + name] = random.normal(mean, deviation, shape).astype(np.float32)

    def add_linear(name, outputs, *inputs):
        add(f"{name}.weight", outputs, *inputs, deviation=np.prod(inputs) ** -0.5)
        add(f"{name}.bias", outputs)

    def add_norm(name):
        add(f"{name}.weight", WIDTH, mean=1)
        add(f"{name}.bias", WIDTH)

    add("embeddings.cls_token", 1, 1, WIDTH)
    add("embeddings.mask_token", 1, WIDTH)
    add("embeddings.position_embeddings", 1, 1 + 16**2, WIDTH)
    add_linear("embeddings.patch_embeddings.projection", WIDTH, 3, PATCH, PATCH)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for part in "attention.query", "attention.key", "attention.value", "output.dense":
            add_linear(f"{layer}.attention.{part}", WIDTH, WIDTH)
        add_linear(f"{layer}.mlp.fc1", 4 * WIDTH, WIDTH)
        add_linear(f"{layer}.mlp.fc2", WIDTH, 4 * WIDTH)
        for number in 1, 2:
            add_norm(f"{layer}.norm{number}")
            add(f"{layer}.layer_scale{number}.lambda1", WIDTH, mean=1)
    add_norm("layernorm")

    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "dinov2",
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "patch_size": PATCH,
        "image_size": 16 * PATCH,
    }
    processor = {
        "image_processor_type": "BitImageProcessor",
        "image_mean": [0.5, 0.4, 0.3],
        "image_std": [0.2, 0.3, 0.25],
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder

"""The learned measure: its two engines, its weights, and what happens without them."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut
from tiny_dinov2 import WIDTH, write_tiny_dinov2

from covaria import CovariaError, class_similarity, embedding_similarity
from covaria.taxonomy import Learned, read_collection
from covaria.taxonomy.measures import learned
from covaria.taxonomy.measures.network import weights as hub_weights
from covaria.taxonomy.measures.network.dinov2 import Dinov2
from covaria.taxonomy.measures.network.pytorch import PyTorchNetwork
from covaria.taxonomy.measures.network.quantising import mixing_rotation, quantised

PICTURE = Image.fromarray(astronaut()[:300])
SMALL_VIT = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def cosines(a, b):
    return np.vecdot(a, b) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@pytest.mark.parametrize("inputs", [1, 7, 64])
def test_no_pair_of_products_overflows_sixteen_bits(inputs):
    matrix = np.random.default_rng(0).standard_t(3, (inputs, 500))
    matrix[:, 0], matrix[:, 1] = 0, 1
    integers, scales = quantised(matrix)
    pairs = np.pad(integers.astype(int), ((0, inputs % 2), (0, 0))).reshape(-1, 2, 500)
    assert 255 * pairs.clip(min=0).sum(axis=1).max() < 2**15
    assert 255 * pairs.clip(max=0).sum(axis=1).min() >= -(2**15)
    assert (np.abs(integers * scales - matrix) <= 0.501 * scales).all()
    assert np.abs(integers).max(axis=0)[1:].min() >= 63


@pytest.mark.parametrize("width", [33, 384])
def test_the_rotation_keeps_lengths_and_means_and_spreads_a_channel(width):
    rotation = mixing_rotation(width)
    assert rotation @ rotation.T == pytest.approx(np.eye(width), abs=1e-12)
    assert rotation.sum(axis=1) == pytest.approx(1)
    assert np.abs(rotation).max() < 4 / width**0.5


def test_the_graph_agrees_with_pytorch(tiny, transformers, tmp_path):
    expected = PyTorchNetwork(str(tiny), "cpu").tokens(PICTURE)
    errors = np.linalg.norm(Dinov2(tiny).tokens(PICTURE) - expected, axis=1)
    # Rounding to bytes averages out over the patches, but not in the one class token.
    assert (errors < [0.01, 0.025] * np.linalg.norm(expected, axis=1)).all()
    # As the installed transformers writes it, under a classifier.
    transformers.Dinov2ForImageClassification.from_pretrained(tiny).save_pretrained(tmp_path)
    shutil.copy(tiny / "preprocessor_config.json", tmp_path)
    assert np.array_equal(Dinov2(tmp_path).tokens(PICTURE), Dinov2(tiny).tokens(PICTURE))


def test_the_default_model_agrees_with_pytorch_and_knows_real_categories(weights, data):
    names = ["llama", "okapi", "panda", "ferry", "ketch", "schooner", "lotus", "sunflower"]
    collection = read_collection(data / "caltech101").subset(names, per_class=5)
    result = class_similarity(collection, reference=dict(zip(names, "aaabbbcc", strict=True)))
    assert (result.measure, result.fallback) == (Learned(), None)
    assert result.categories.auc >= 0.98
    assert result.nearest_classes.accuracy >= 0.85
    pytest.importorskip("transformers")
    exact = PyTorchNetwork(str(weights), "cpu")
    for path in collection.paths[::14]:
        [vector] = result.measure.describe([result.measure.read(path)])
        picture = Image.open(path).convert("RGB")
        assert cosines(vector.reshape(2, -1), exact.tokens(picture)).min() > 0.98


def test_a_vector_depends_on_neither_its_batch_nor_the_workers(tiny, folder):
    measure = Learned(tiny)
    images = [measure.read(path) for path in sorted(folder.glob("*/*1.jpg"))]
    assert np.array_equal(measure.describe(images)[2], measure.describe(images[2:3])[0])
    one, three = (class_similarity(folder, model=tiny, workers=count) for count in (1, 3))
    assert np.array_equal(one.comparison.vectors, three.comparison.vectors)
    assert one.comparison.vectors.shape == (16, WIDTH)


def test_it_needs_no_pytorch_and_leaves_no_usage_report(tiny, tmp_path):
    program = f"""
import pathlib, sys, PIL.Image
from covaria.taxonomy.measures.network.dinov2 import Dinov2
Dinov2(pathlib.Path({str(tiny)!r})).tokens(PIL.Image.new("RGB", (9, 9)))
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    others = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", program], env=others | home, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_a_folder_that_is_written_again_is_another_model(tmp_path):
    before = Learned(write_tiny_dinov2(tmp_path)).cache_identity()
    write_tiny_dinov2(tmp_path, seed=1, prefix="dinov2.")
    assert Learned(tmp_path).cache_identity() != before


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model.safetensors", lambda old: old[:-9], "cannot load the model"),
        ("model.safetensors", lambda old: old[:-4] + b"\xff" * 4, "NaN"),
        ("config.json", lambda old: old[:-9], "cannot read"),
        ("config.json", lambda old: old.replace(b'layers": 2', b'layers": 3'), "encoder.layer.2"),
        ("config.json", lambda old: old.replace(b'heads": 2', b'heads": 5'), "cannot load"),
        ("config.json", lambda old: old.replace(b'size": 4', b'size": 5'), "cannot load"),
    ],
)
def test_a_damaged_folder_is_named_and_never_falls_back(folder, tmp_path, file, change, cause):
    model = write_tiny_dinov2(tmp_path / "model")
    (model / file).write_bytes(change((model / file).read_bytes()))
    with pytest.raises(CovariaError, match=cause):
        class_similarity(folder, model=model)


def test_saved_vectors_give_the_same_results(tiny, folder, tmp_path):
    first = class_similarity(folder, model=tiny)
    first.save_embeddings(tmp_path / "vectors.npz")
    second = embedding_similarity(tmp_path / "vectors.npz")
    assert (second.classes, second.collection.paths) == (first.classes, first.collection.paths)
    assert second.matrix == pytest.approx(first.matrix, abs=1e-4)
    assert second.nearest_classes.margins == pytest.approx(first.nearest_classes.margins, abs=1e-4)
    np.savez(tmp_path / "mine.npz", vectors=np.eye(2))
    with pytest.raises(CovariaError, match=r"mine\.npz"):
        first.save_embeddings(tmp_path / "mine.npz")


def test_without_weights_only_an_unnamed_measure_falls_back(command, folder, tmp_path):
    done = command("taxonomy", folder, "--out", tmp_path / "out")
    [notice] = [line for line in done.err.splitlines() if "pooled" in line]
    figures = json.loads((tmp_path / "out/summary.json").read_bytes())
    assert (figures["settings"]["measure"], figures["fallback"]) == ("pooled", notice)
    assert "pooled in place of learned" in done.out
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.partition("</h1>")[2].strip().startswith('<p class="warning" id="fallback">')
    named = command("taxonomy", folder, "--out", tmp_path / "named", "--measure", "learned")
    assert (named.status, named.err.count("\n")) == (1, 1)
    assert "--model FOLDER" in named.err


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """A hub on this machine that has the tiny model as the default. Set `.state` to spoil it."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            if server.state == "silent":
                closing.wait()
                return b""
            content = (tiny / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(503 if server.state == "down" else 200)
            self.send_header("X-Repo-Commit", hub_weights.REVISION)
            self.send_header("ETag", f'"{len(content):040}"')
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return bytes(len(content)) if server.state == "damaged" else content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    server, closing = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.state, server.requests = "up", []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10,
        "HF_HUB_DOWNLOAD_TIMEOUT": 10,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    digest = hub_weights.file_digest(tiny / "model.safetensors")
    monkeypatch.setattr(hub_weights, "_WEIGHTS_SHA256", digest)
    # Before version 1, the client keeps a copy of the address, and remembers that it was offline.
    template = "HUGGINGFACE_CO_URL_TEMPLATE"
    copy = f"huggingface_hub.file_download.{template}"
    monkeypatch.setattr(copy, settings[template], raising=False)
    reconnect = getattr(import_module("huggingface_hub.utils"), "reset_sessions", lambda: None)
    reconnect()
    yield server
    reconnect()
    closing.set()
    server.shutdown()
    server.server_close()
    learned._load.cache_clear()


def test_the_pinned_revision_is_downloaded_and_converted_once(hub, folder, monkeypatch):
    first = class_similarity(folder)
    assert first.settings["measure"] == "learned"
    files = [path for path in hub.requests if "/resolve/" in path]
    assert files
    assert all(f"dinov2-small/resolve/{hub_weights.REVISION}/" in path for path in files)
    learned._load.cache_clear()
    hub.requests.clear()
    monkeypatch.setattr("covaria.taxonomy.measures.network.dinov2._graph", pytest.fail)
    assert np.array_equal(class_similarity(folder).matrix, first.matrix)
    assert not hub.requests


@pytest.mark.parametrize(
    ("state", "cause"), [("down", "503"), ("silent", "does not answer"), ("damaged", "damaged")]
)
def test_a_failing_hub_gives_the_fallback(hub, folder, monkeypatch, state, cause):
    hub.state = state
    if state == "silent":
        monkeypatch.setattr(hub_weights, "_SECONDS_TO_ANSWER", 0.2)
    result = class_similarity(folder)
    assert result.settings["measure"] == "pooled"
    assert cause in result.fallback
    assert "\n" not in result.fallback


def saved(transformers, network, folder):
    network.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return PyTorchNetwork(str(folder), "cpu")


@pytest.mark.parametrize(
    ("kind", "extra_tokens"), [("ViT", 1), ("DeiT", 2), ("CLIPVision", 1), ("ViTMAE", 1)]
)
def test_only_patches_are_averaged(transformers, tmp_path, kind, extra_tokens):
    config = getattr(transformers, f"{kind}Config")(**SMALL_VIT)
    network = saved(transformers, getattr(transformers, f"{kind}Model")(config), tmp_path)
    pixels = network._processor(images=[PICTURE], return_tensors="pt")["pixel_values"]
    states = network._network(pixels).last_hidden_state[0].detach().numpy()
    assert len(states) == extra_tokens + 16
    expected = np.stack([states[extra_tokens:].mean(axis=0), states[0]])
    assert network.tokens(PICTURE) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(network.tokens(PICTURE), network.tokens(PICTURE))


def test_a_convolutional_model_and_its_mistakes(transformers, folder, tmp_path, command):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    saved(transformers, transformers.ResNetModel(config), tmp_path / "model")
    assert class_similarity(folder, model=tmp_path / "model").comparison.vectors.shape == (16, 8)
    arguments = ["taxonomy", folder, "--out", tmp_path / "out", "--model"]
    assert "the device" in command(*arguments, tmp_path / "model", "--device", "abacus").err
    assert "cannot load the vision model" in command(*arguments, folder).err
    config.depths = [2]
    config.save_pretrained(tmp_path / "model")
    assert "lack weights" in command(*arguments, tmp_path / "model").err


def test_other_models_name_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CovariaError, match=r"\[learned\]"):
        Learned("microsoft/resnet-50").prepare()

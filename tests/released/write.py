"""Write a small file of every stored format with the installed Covaria: python write.py FOLDER.

Run it once for each release, and never again. It uses documented names only.
"""

import contextlib
import inspect
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

import covaria
from covaria.descriptors import Gloh, Reduced, SteerableFilters

sys.path.append(str(Path(__file__).parents[1]))
from pictures import rotation, texture, warped

REGIONS = 30


def command(*arguments):
    subprocess.run([sys.executable, "-m", "covaria", *map(str, arguments)], check=True)


def draw_images():
    for seed, name in enumerate(["ash", "birch", "cedar"]):
        Path("images", name).mkdir(parents=True)
        first = texture(96, 112, seed) ** (seed + 1)
        for view, pixels in enumerate([first, warped(first, 1.1 * rotation(0.3))[0]]):
            grey = np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)
            Image.fromarray(grey).save(f"images/{name}/{view}.png")


def write_features(image):
    own = covaria.fit_projection("gloh", sorted(Path("images").rglob("*.png")), 8)
    own.save("projection.npz")
    methods = {
        "rootsift": "rootsift",
        "gloh": "gloh",
        "gloh-own": Gloh(projection=own),
        "sift-to32": Reduced("sift", 32),
        "steerable-13": SteerableFilters(length=13),
    }
    for name, method in methods.items():
        features = covaria.extract(image, descriptor=method, max_features=REGIONS)
        covaria.write_features(f"{name}.npz", features)
    features = covaria.extract(image, max_features=REGIONS)
    covaria.write_features("format1.txt", features, "oxford")
    covaria.write_features("format2.txt", features, "oxford2")


def write_names():
    """Each public name, with its parameters or attributes."""
    names = {}
    for package in ("", ".benchmark", ".descriptors", ".detectors", ".formats", ".taxonomy"):
        module = import_module(f"covaria{package}")
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value):
                names[f"{module.__name__}.{name}"] = list(inspect.signature(value).parameters)
            elif inspect.isclass(value):
                members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
                names[f"{module.__name__}.{name}"] = sorted(m for m in members if m[0] != "_")
    lines = [f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in names.items()]
    Path("names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]):
        write_names()
        draw_images()
        write_features("images/ash/0.png")
        for store in ("colmap.db", "hloc.h5"):
            command("extract", "images/ash", "--out", store, "--match", "--max-features", REGIONS)
        command("match", "images/ash/0.png", "images/ash/1.png", "--out", "match")
        command("taxonomy", "images", "--out", "taxonomy", "--measure", "pooled")
        for pattern in ("match/*.png", "match/*.jpg", "taxonomy/*.html"):
            for large in Path().glob(pattern):
                large.unlink()

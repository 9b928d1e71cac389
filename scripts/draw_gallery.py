"""Follow the tutorials, and keep pictures of their results in docs/images.

It needs the extra `test`, and a `chromium` on the PATH to show the reports.
"""

import io
import json
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import covaria

ROOT = Path(__file__).parents[1]
WIDTH = 1000


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "covaria", *arguments], check=True)
    return SimpleNamespace(status=done.returncode, err="")


def screenshot(file, top, height):
    """A page's whole width, from the first element that the selector `top` finds."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": height})
        page.goto(Path(file).resolve().as_uri())
        page.locator(top).first.evaluate("element => element.scrollIntoView()")
        return io.BytesIO(page.screenshot())


def drawn_model():
    """The points, coloured by their height, each camera as a pyramid, and one of the views."""
    [model] = covaria.reconstruct("found.txt", "model", single_camera=True).models
    # A model's orientation is arbitrary. The first camera's true rotation stands the room upright.
    cameras = json.loads(Path("album/room/cameras.json").read_text(encoding="utf-8"))
    basis = np.transpose(cameras[model.names[0]]["R"]) @ model.poses[0, :, :3]

    figure = Figure((7.7, 5.1))
    axes = figure.add_axes((0, 0, 1, 1), projection="3d", elev=24, azim=-7)
    x, y, z = basis @ model.points.T
    axes.scatter(x, y, z, c=z, s=7, linewidths=0, depthshade=False)
    depth = 0.12 * np.linalg.norm(model.centres[-1] - model.centres[0])
    rim = depth * np.array([[-4, -3, 9], [4, -3, 9], [4, 3, 9], [-4, 3, 9]]) / 9
    for pose, centre in zip(model.poses, model.centres, strict=True):
        a, b, c, d = centre + rim @ pose[:, :3]
        edges = np.array([a, b, c, d, a, centre, b, c, centre, d])
        axes.plot(*basis @ edges.T, color="#d55e00", linewidth=1.3)
    axes.set_aspect("equal")
    axes.set_box_aspect(axes.get_box_aspect(), zoom=1.75)
    axes.set_axis_off()
    for artist in axes.get_children():
        artist.set_clip_on(False)
    inset = figure.add_axes((0.58, 0.03, 0.39, 0.44))
    inset.imshow(Image.open("album/room/view2.png"), "gray")
    inset.set_axis_off()
    figure.savefig(drawing := io.BytesIO(), dpi=100)
    return drawing


# For each tutorial, its pictures and how to get them from the folder that it leaves.
PICTURES = {
    "data-set": {"audit.jpg": lambda: screenshot("result/report.html", "#leaks", 840)},
    "two-images": {"steep-match.jpg": lambda: "pair/matches.png"},
    "collection": {
        "search.jpg": lambda: screenshot("hits.html", "h2", 570),
        "model.png": drawn_model,
    },
    "own-detector": {"benchmark.png": lambda: screenshot("planes/report.html", "figure", 390)},
}


def save(picture, name):
    picture = picture.convert("RGB")
    if name.endswith(".png"):
        picture = picture.quantize(128, Image.Quantize.FASTOCTREE)
    picture.save(ROOT / "docs" / "images" / name, optimize=True, quality=82)


if __name__ == "__main__":
    follow = runpy.run_path(str(ROOT / "tests" / "test_docs.py"))["follow"]
    for tutorial in sys.argv[1:] or PICTURES:
        with TemporaryDirectory() as folder, chdir(folder):
            follow(ROOT / "docs" / "tutorials" / f"{tutorial}.md", command)
            for name, source in PICTURES[tutorial].items():
                save(Image.open(source()), name)

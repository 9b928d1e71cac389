"""Pictures for the manual. They are drawn in every run, and kept only with --write."""

import io

from PIL import Image

from benchmarks.settings import ROOT, is_writing, work_folder


def destination(name):
    return (ROOT / "docs" / "images" if is_writing() else work_folder()) / name


def save_figure(figure, name, dpi):
    """As a PNG with a palette, which is a third of the size."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=dpi)
    picture = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    picture.save(destination(name), optimize=True)

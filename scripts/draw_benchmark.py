"""Draw the picture in docs/benchmarking.md, from NASA's public-domain portrait in scikit-image."""

from pathlib import Path

from PIL import Image
from skimage.data import astronaut

from covaria.benchmark import evaluate, synthetic_sequence
from covaria.report.benchmark_plots import plot_by_transformation

path = Path(__file__).parents[1] / "docs" / "images" / "benchmark.png"
kinds = ["viewpoint", "zoom", "rotation", "blur"]
sequences = [synthetic_sequence(astronaut(), kind, name=kind) for kind in kinds]
results = evaluate(sequences, ["hessian-affine", "opencv:SIFT"], evaluations=["regions"])
plot_by_transformation(results, "repeatability").savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)

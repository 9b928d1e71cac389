"""Draw the README's picture: the demo's tree, classes and similarities by the learned measure.

python scripts/draw_class_tree.py
"""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from PIL import Image
from scipy.cluster.hierarchy import dendrogram

import covaria
from covaria.imaging.reading import read_picture
from covaria.taxonomy.demo import write_demo_collection
from covaria.taxonomy.display import HEAT_COLOURS, colour_range

TARGET = Path(__file__).parents[1] / "docs/images/taxonomy.png"
VIEWS = 8

with TemporaryDirectory() as folder:
    write_demo_collection(folder)
    similarity = covaria.class_similarity(folder, "learned")
    tree, collection = similarity.tree(), similarity.collection
    paths = [[collection.paths[k] for k in collection.rows(at)[:VIEWS]] for at in tree.order]
    strips = [np.hstack([read_picture(path).reduce(2) for path in row]) for row in paths]

count = len(tree.order)
figure = Figure((10.4, 4.6), layout="constrained")
left, middle, right = figure.subplots(1, 3, width_ratios=[8, VIEWS, count], sharey=True)
branches = dendrogram(tree.linkage, no_plot=True)
for heights, places in zip(branches["dcoord"], branches["icoord"], strict=True):
    left.plot(np.negative(heights), np.divide(places, 10) - 0.5, color="#1c2430", linewidth=1.2)
left.set_xlim(right=0)
middle.imshow(np.vstack(strips), extent=(0, VIEWS, count - 0.5, -0.5), aspect="auto")
colours = LinearSegmentedColormap.from_list("heat", HEAT_COLOURS)
low, high = colour_range(similarity.matrix)
ordered = similarity.matrix[np.ix_(tree.order, tree.order)]
right.imshow(ordered, colours, vmin=low, vmax=high, aspect="auto")
for row, label in enumerate(tree.order):
    right.text(count - 0.2, row, similarity.classes[label], va="center")
for axes in figure.axes:
    axes.set_axis_off()
buffer = io.BytesIO()
figure.savefig(buffer, dpi=100)
Image.open(buffer).convert("RGB").quantize(256, kmeans=3).save(TARGET, optimize=True)

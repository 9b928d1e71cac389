"""The manual's charts. Their figures are read from results/, so they measure nothing."""

import re

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from PIL import Image, ImageDraw, ImageFont

import covaria
from benchmarks.pictures import destination, save_figure
from benchmarks.settings import few
from benchmarks.tables import published
from covaria.detectors.registry import DETECTORS

OURS, THEIRS, INK = "#1f5fbf", "#a3a9b3", "#30343b"
STYLE = {
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": THEIRS,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": INK,
    "ytick.color": INK,
    "figure.constrained_layout.use": True,
}
WIDTH, DPI = 9, 156
# On the right of their points, these would run into a neighbour.
LABELLED_LEFT = {"OpenCV's SIFT", "XFeat + LighterGlue", "XFeat"}


def numbers(cell):
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*\.?\d*", cell)]


def figure_at(area, part, column, *labels):
    """The first number in a column of the published row that starts with the labels."""
    rows = (row for row in published(area, part) if column in row)
    row = next(row for row in rows if tuple(row.values())[: len(labels)] == labels)
    return numbers(row[column])[0]


def titled(title, height):
    figure = Figure((WIDTH, height))
    figure.suptitle(title, x=0.005, ha="left", fontweight="bold")
    return figure


@rc_context(STYLE)
def accuracy():
    """speed-accuracy.png: the accuracy of poses against time, on scenes that were not tuned on."""
    figure = titled("Camera pose from two photographs: 90 pairs of two scenes not tuned on", 4)
    seconds = {
        row["Method"]: float(row["Both, s"])
        for row in published("pairs", "speed")
        if "Method" in row
    }
    for axes, limit in zip(figure.subplots(1, 2), (1, 5), strict=True):
        for method, time in seconds.items():
            area = figure_at("pairs", "pose", f"AUC at {limit}°", method)
            is_ours = method.startswith("Covaria")
            axes.plot(time, area, "o", color=OURS if is_ours else THEIRS, markersize=8)
            axes.annotate(
                method,
                (time, area),
                (-8 if method in LABELLED_LEFT else 8, 0),
                textcoords="offset points",
                ha="right" if method in LABELLED_LEFT else "left",
                va="center",
                color=OURS if is_ours else INK,
                fontsize=9,
                fontweight="bold" if method == "Covaria" else "normal",
            )
        axes.set(xscale="log", xlabel="Seconds a pair on one core (log scale)")
        axes.set_title(f"Pose AUC at {limit}°, % (higher is better)")
        axes.set_xlim(min(seconds.values()) / 1.5, max(seconds.values()) * 4)
        axes.margins(y=0.1)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(color="#eceef1")
    save_figure(figure, "speed-accuracy.png", DPI)


def draw_ratios(axes, labels, ratios, notes, reach):
    """Bars of how many times as fast Covaria is, each with its note."""
    bars = axes.barh(labels, ratios, 0.6, color=OURS)
    texts = [f"{ratio:.1f}×  {note}" for ratio, note in zip(ratios, notes, strict=True)]
    axes.bar_label(bars, texts, padding=4, fontsize=9)
    axes.set(xlim=(0, reach), ylim=(len(labels) - 0.5, -0.5), xticks=[])
    axes.tick_params(left=False)
    axes.spines.bottom.set_visible(False)


@rc_context(STYLE)
def extraction():
    """extraction-speed.png: extraction against four peers, at three sizes."""
    figure = titled("Extraction on one core: times as fast as each peer, at its feature count", 2.6)
    rows = published("extraction", "speed")
    sizes = list(dict.fromkeys(row["Megapixels"] for row in rows))
    reach = 1.3 * max(numbers(row["Ratio"])[0] for row in rows)
    for axes, size in zip(figure.subplots(1, len(sizes), sharey=True), sizes, strict=True):
        chosen = [row for row in rows if row["Megapixels"] == size]
        names = [row["Peer"] for row in chosen]
        ratios = [numbers(row["Ratio"])[0] for row in chosen]
        draw_ratios(axes, names, ratios, [""] * len(names), reach)
        axes.set_title(f"{size} megapixels")
    save_figure(figure, "extraction-speed.png", DPI)


@rc_context(STYLE)
def tasks():
    """tasks-speed.png: matching, search and reconstruction, each against its peer."""
    ours, tree = ["Covaria"], ["COLMAP's vocabulary tree"]
    sift, glue = ["COLMAP's SIFT"], ["XFeat + LighterGlue"]
    totals = ["All", "Covaria"], ["All", "COLMAP"]
    # The peer's name, then where both times stand: area, part, column, our row and its row.
    sources = {
        "Matching two 1.5-megapixel files": (*sift, "pairs", "speed", "castle, s", ours, sift),
        "Matching a hard pair": (*glue, "pairs", "speed", "s", ours, glue),
        "Building a search index": (*tree, "search", "colmap", "Build, s", ours, tree),
        "A search query": (*tree, "search", "colmap", "Query, ms", ours, tree),
        "Photographs to verified matches": (
            "COLMAP", "reconstruction", "scenes", "To database, s", *totals,
        ),
        "Photographs to a 3D model": ("COLMAP", "reconstruction", "scenes", "To model, s", *totals),
    }  # fmt: skip
    ratios = {"Exact search, 8,000 × 8,000": figure_at("matching", "exact", "Ratio", "Both ways")}
    notes = ["faiss"]
    for task, (peer, *place, own_row, peer_row) in sources.items():
        ratios[task] = figure_at(*place, *peer_row) / figure_at(*place, *own_row)
        notes.append(peer)
    figure = titled("Whole tasks on one core: times as fast as the peer", 3.2)
    values = list(ratios.values())
    draw_ratios(figure.subplots(), list(ratios), values, notes, 1.6 * np.max(values))
    save_figure(figure, "tasks-speed.png", DPI)


def gallery():
    """detectors-gallery.jpg: each detector's regions, on NASA's public-domain portrait."""
    from skimage.data import astronaut

    photo, side = astronaut(), 240
    sheet = Image.new("RGB", (4 * side, 4 * side))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for index, name in enumerate(few(DETECTORS)):
        regions = covaria.detect(photo, name, max_features=60)
        x, y = index % 4 * side, index // 4 * side
        sheet.paste(covaria.draw_regions(photo, regions, max_size=side - 4), (x + 2, y + 2))
        pen.rectangle([x, y, x + 14 + pen.textlength(name, font), y + 24], "black")
        pen.text((x + 7, y + 3), name, "white", font)
    sheet.save(destination("detectors-gallery.jpg"), quality=60, optimize=True)


PARTS = [accuracy, extraction, tasks, gallery]

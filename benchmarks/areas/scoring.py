"""Scoring: a classifier's predictions, and a detector's regions."""

import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import best_times
from covaria.benchmark.homographies import map_frames
from covaria.benchmark.protocols.assignment import one_to_one
from covaria.detectors import HessianAffine
from covaria.features import ellipses_from_frames

PROTOCOLS = "oxford", "default"
OVERLAP_ERROR = 0.4
CLASSES = [f"class_{letter}{number}" for letter in "abcde" for number in range(10)]


def read_npz(path):
    """pandas reads no archives. This is the least that turns one into a frame."""
    with np.load(path) as arrays:
        return pd.DataFrame(dict(arrays))


FORMATS = {
    ".csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    ".csv.gz": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    ".jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    ".npz": (
        lambda frame, path: np.savez(path, **{at: np.array(frame[at].tolist()) for at in frame}),
        read_npz,
    ),
}


def prediction_tables(count):
    """A title, the columns, and the formats to try them in."""
    random = np.random.default_rng(0)
    numbers = random.integers(len(CLASSES), size=(6, count))
    truth, *answers = np.array(CLASSES, object)[numbers]
    labels = {"true": truth, "predicted": answers[0]}
    yield "Labels", labels, [".csv", ".csv.gz", ".parquet", ".jsonl", ".npz"]
    whole = {"id": np.arange(count), "true": numbers[0], "predicted": numbers[1]}
    yield "Whole numbers", whole, [".csv", ".parquet"]
    files = [f"{number}.jpg" for number in range(count)]
    yield "Labels with file names", {"file": files, **labels}, [".csv"]
    ranked = {f"top{k}": column for k, column in enumerate(answers, 1)}
    yield "Top 5", {"true": truth, **ranked}, [".csv", ".parquet"]
    shares = random.dirichlet(np.ones(10), count).round(4)
    columns = dict(zip(CLASSES, shares.T, strict=False))
    yield "10 probabilities", {"true": truth, **columns}, [".csv", ".parquet"]


def predictions():
    """Scoring a million predictions, over the time that pandas takes only to read them."""
    costs = covaria.Costs.from_similarity(CLASSES, np.random.default_rng(0).random((50, 50)))

    def rows(folder):
        for name, columns, suffixes in prediction_tables(sized(1_000_000, 1000)):
            frame = pd.DataFrame(columns)
            for suffix in suffixes:
                (write, read), path = FORMATS[suffix], folder / f"predictions{suffix}"
                write(frame, path)
                jobs = partial(covaria.taxonomy.score_file, path, costs), partial(read, path)
                ours, theirs = best_times(*jobs, rounds=3)
                yield f"{name}, {suffix}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}×"

    header = ["Predictions", "Scoring, s", "Reading with pandas, s", "Ours over pandas"]
    with TemporaryDirectory() as folder:
        yield Table(header, rows(Path(folder)))


def references():
    """Loading a large hierarchy, and scoring 100,000 answers by it."""
    count, depth = sized((20_000, 2_000), (200, 20))
    paths = "".join(f"c{n},a{n // 2000}/b{n // 200}/d{n // 20}\n" for n in range(count))
    edges = "".join(f"c{n},c{n // 2}\n" for n in range(2, 2 * count))
    ladder = "(" * depth + "c0" + "".join(f",c{n + 1})" for n in range(depth)) + ";"
    files = {
        "20,000 classes with paths": ("paths.csv", "class,category\n" + paths),
        "20,000 classes as children and parents": ("edges.csv", "child,parent\n" + edges),
        "A Newick ladder, 2,000 deep": ("ladder.nwk", ladder),
    }

    def load_and_score(path):
        costs = covaria.Costs.from_reference(path)
        labels = np.random.default_rng(0).integers(len(costs.classes), size=(2, 100_000))
        covaria.score_predictions(*labels, costs).as_dict()

    def row(title, path, text):
        path.write_text(text)
        (seconds,) = best_times(partial(load_and_score, path), rounds=2)
        return title, f"{seconds:.2f}"

    with TemporaryDirectory() as folder:
        rows = (row(title, Path(folder, name), text) for title, (name, text) in files.items())
        yield Table(["Reference", "Seconds"], rows)


def against_the_raster(name, number):
    pair = data.with_images(data.sequence(name), number)
    (homography,), detector = pair.homographies, HessianAffine(threshold=0)
    a, b = (covaria.detect(image, detector, max_features=3000) for image in pair.images)
    result = covaria.repeatability(a, b, homography, "oxford")
    mapped = map_frames(b.frames[result.common[1]], np.linalg.inv(homography))
    ellipses = a.ellipses[result.common[0]], ellipses_from_frames(mapped)
    twin = partial(peers.raster.overlap_errors, *(each.astype(np.float32) for each in ellipses))
    errors = twin()
    overlaps = errors < OVERLAP_ERROR
    correspondences = len(one_to_one(np.argwhere(overlaps), errors[overlaps]))
    ours = [partial(covaria.repeatability, a, b, homography, protocol) for protocol in PROTOCOLS]
    oxford, default, raster = best_times(*ours, twin, rounds=3)
    return [
        f"{name} 1→{number}, {len(a)} and {len(b)}",
        f"{result.correspondences} / {correspondences}",
        *(f"{1000 * seconds:.1f}" for seconds in (oxford, default, raster)),
        f"{raster / oxford:.0f}× / {raster / default:.0f}×",
    ]


def random_views(count, side):
    """Ellipses of mixed sizes, seven in ten of which are found again with some noise."""
    random = np.random.default_rng(0)
    shapes = np.eye(2) + random.uniform(-0.4, 0.4, (count, 2, 2))
    shapes *= 4 * np.exp(random.exponential(0.5, (count, 1, 1)).clip(0, 3))
    first = np.dstack([shapes, random.uniform(0, side, (count, 2))])
    second = first.copy()
    second[:, :, :2] @= np.eye(2) + random.uniform(-0.12, 0.12, (count, 2, 2))
    second[:, :, 2] += random.normal(0, 1, (count, 2))
    lost = random.random(count) < 0.3
    second[lost, :, 2] = random.uniform(0, side, (lost.sum(), 2))
    return [covaria.Features(frames, np.zeros(count), (side, side)) for frames in (first, second)]


def growth(count, side):
    row = [f"{count:,}", f"{side} × {side}"]
    for protocol in PROTOCOLS:
        job = partial(covaria.repeatability, *random_views(count, side), np.eye(3), protocol)
        (seconds,) = best_times(job)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row += [f"{1000 * seconds:.1f}", f"{1e6 * seconds / count:.1f}", f"{peak / count:.0f}"]
    return row


def repeatability():
    """Scoring one pair's regions, against a compiled twin of the 2005 script's raster count.

    The second table has the growth of time and memory, on random ellipses.
    """
    header = ["Pair, regions", "Correspondences: ours / twin", "oxford, ms", "default, ms"]
    pairs = few([("graf", 2), ("graf", 4), ("wall", 2), ("trees", 3), ("ubc", 2), ("bark", 2)])
    rows = (against_the_raster(*pair) for pair in pairs)
    yield Table([*header, "Raster twin, ms", "Ratio"], rows)
    costs = ["µs a region", "Bytes a region"]
    sizes = few([(3000, 720), (10_000, 1315), (30_000, 2277), (10_000, 720), (30_000, 720)])
    header = ["Regions", "Image", "oxford, ms", *costs, "default, ms", *costs]
    yield Table(header, (growth(*size) for size in sizes))


PARTS = [predictions, references, repeatability]

"""Scoring a million predictions in each format, against only reading them with pandas.

With the argument `references`, it times large hierarchies instead. With `xlsx`, it takes a
workbook of a million rows, which needs several minutes.
"""

import timing  # isort: skip

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import covaria

COUNT = 1_000_000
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
    ".xlsx": (partial(pd.DataFrame.to_excel, index=False), pd.read_excel),
}


def tables(with_workbook):
    random = np.random.default_rng(0)
    numbers = random.integers(len(CLASSES), size=(6, COUNT))
    truth, *answers = np.array(CLASSES, object)[numbers]
    labels = {"true": truth, "predicted": answers[0]}
    if with_workbook:
        yield "Labels", labels, [".xlsx"]
        return
    yield "Labels", labels, [".csv", ".csv.gz", ".parquet", ".jsonl", ".npz"]
    whole = {"id": np.arange(COUNT), "true": numbers[0], "predicted": numbers[1]}
    yield "Whole numbers", whole, [".csv", ".parquet"]
    files = [f"{number}.jpg" for number in range(COUNT)]
    yield "Labels with file names", {"file": files, **labels}, [".csv"]
    ranked = {f"top{k}": column for k, column in enumerate(answers, 1)}
    yield "Top 5", {"true": truth, **ranked}, [".csv", ".parquet"]
    shares = random.dirichlet(np.ones(10), COUNT).round(4)
    columns = dict(zip(CLASSES, shares.T, strict=False))
    yield "10 probabilities", {"true": truth, **columns}, [".csv", ".parquet"]


def prediction_rows(folder, with_workbook):
    costs = covaria.Costs.from_similarity(CLASSES, np.random.default_rng(0).random((50, 50)))
    for name, columns, suffixes in tables(with_workbook):
        frame = pd.DataFrame(columns)
        for suffix in suffixes:
            (write, read), path = FORMATS[suffix], folder / f"predictions{suffix}"
            write(frame, path)
            jobs = partial(covaria.taxonomy.score_file, path, costs), partial(read, path)
            ours, theirs = timing.best_times(*jobs, rounds=1 if with_workbook else 3)
            yield f"{name}, {suffix}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}×"


def reference_rows(folder):
    count, depth = 20_000, 2_000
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

    for title, (name, text) in files.items():
        (folder / name).write_text(text)
        [seconds] = timing.best_times(partial(load_and_score, folder / name), rounds=2)
        yield title, f"{seconds:.2f}"


if __name__ == "__main__":
    timing.print_machine()
    with tempfile.TemporaryDirectory() as name:
        if "references" in sys.argv:
            header = ["Reference", "Loading it and scoring 100,000 answers, s"]
            timing.print_table(header, reference_rows(Path(name)))
        else:
            header = ["A million predictions", "Scoring, s", "Reading with pandas, s", "Ratio"]
            timing.print_table(header, prediction_rows(Path(name), "xlsx" in sys.argv))

"""Scoring a million predictions, against only reading them with pandas."""

import timing  # isort: skip

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import covaria

COUNT = 1_000_000


def tables(classes):
    random = np.random.default_rng(0)
    truth, *answers = np.array(classes, object)[random.integers(len(classes), size=(6, COUNT))]
    labels = {"true": truth, "predicted": answers[0]}
    yield "Labels", labels
    yield "Labels with file names", {"file": [f"{n}.jpg" for n in range(COUNT)], **labels}
    yield "Top 5", {"true": truth} | {f"top{k}": column for k, column in enumerate(answers, 1)}
    shares = random.dirichlet(np.ones(10), COUNT).round(4)
    yield "10 probabilities", {"true": truth, **dict(zip(classes, shares.T, strict=False))}


def rows(path):
    classes = sorted(folder.name for folder in timing.data_folder().glob("caltech101/*"))
    costs = covaria.Costs.from_similarity(classes, np.random.default_rng(0).random((50, 50)))
    for name, columns in tables(classes):
        frame = pd.DataFrame(columns)
        frame.to_csv(path, index=False)
        jobs = {f"{name}, from a file": partial(covaria.taxonomy.score_file, path, costs)}
        if name == "Labels":
            labels = frame["true"], frame["predicted"]
            jobs["Labels, in memory"] = partial(covaria.mistake_severity, *labels, costs)
        *seconds, reading = timing.best_times(*jobs.values(), partial(pd.read_csv, path), rounds=3)
        for title, ours in zip(jobs, seconds, strict=True):
            yield title, f"{ours:.2f}", f"{reading:.2f}", f"{ours / reading:.1f}×", "at most 3×"


if __name__ == "__main__":
    timing.print_machine()
    with tempfile.TemporaryDirectory() as folder:
        header = ["Input", "Ours, s", "pandas.read_csv, s", "Ours / pandas", "Target"]
        timing.print_table(header, rows(Path(folder) / "predictions.csv"))

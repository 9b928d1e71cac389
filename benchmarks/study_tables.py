"""Hemery's tables beside ours. With --write, it renews docs/study.md."""

import os

from pages import publish_table
from timing import data_folder

# isort: split
import numpy as np
from scipy.stats import spearmanr

import covaria
from covaria.taxonomy.study.experiment import PAPER_DESCRIPTORS

PAGE = "study.md"
COLLECTIONS = {"101": "caltech101", "256": "caltech256"}
# Hemery, Laurent, Emile and Rosenberger, ICIG 2009, in the order of PAPER_DESCRIPTORS.
PUBLISHED = {
    "objects": [
        [7.35, 7.42, 8.23, 6.95, 6.83, 6.87, 6.84, 6.91],
        [0.51, 0.57, 1.37, 0.12, 0.03, 0.07, 0.04, 0.10],
        [12.1, 11.8, 9.8, 12.7, 13.2, 13.0, 13.1, 12.9],
    ],
    "categories": [
        [1.06, 1.13, 1.94, 0.67, 0.58, 0.61, 0.58, 0.65],
        [0.53, 0.58, 1.44, 0.11, 0.02, 0.05, 0.03, 0.10],
        [0.55, 0.55, 0.56, 0.53, 0.53, 0.53, 0.53, 0.52],
    ],
    "categories_without_one": [
        [1.19, 1.27, 2.05, 0.82, 0.71, 0.75, 0.72, 0.79],
        [0.50, 0.57, 1.35, 0.12, 0.03, 0.07, 0.04, 0.11],
        [0.67, 0.68, 0.65, 0.68, 0.67, 0.67, 0.67, 0.67],
    ],
}
PUBLISHED_CATEGORIES = {
    "Household": [0.071, 0.051, 0.20, -0.058, -0.027, -0.058, -0.044, -0.088],
    "Sports": [0.64, 0.66, 0.62, 0.68, 0.67, 0.67, 0.67, 0.68],
    "Electronics": [0.64, 0.66, 0.54, 0.71, 0.68, 0.69, 0.69, 0.68],
    "Food": [0.64, 0.65, 0.62, 0.64, 0.65, 0.65, 0.65, 0.65],
    "Animal": [0.74, 0.73, 0.83, 0.67, 0.67, 0.67, 0.67, 0.67],
}
PUBLISHED_MILLISECONDS = [17.0, 16.4, 14.9, 20.7, 24.0, 20.9, 49.5, 19.3]
TITLES = {"intra": "Intra", "inter": "Inter", "score": "Score"}


def row(source, title, values, digits=2):
    return [source, title, *("–" if np.isnan(v) else f"{v:.{digits}f}" for v in values)]


def column(study, protocol, table, field):
    return [getattr(getattr(both[protocol], table), field) for both in study.scores.values()]


def table_rows(studies, table):
    for title, values in zip(TITLES.values(), PUBLISHED[table], strict=True):
        yield row("Published" if title == "Intra" else "", title, values)
    for name, study in studies.items():
        without = f" without {study.left_out}" if table == "categories_without_one" else ""
        for field, title in (TITLES | {"shuffled_score": "Score, shuffled labels"}).items():
            source = f"{name}{without}, paper's protocol" if field == "intra" else ""
            yield row(source, title, column(study, "paper", table, field))
        yield row(f"{name}, corrected", "Intra", column(study, "corrected", table, "intra"))
        yield row("", "AUC", column(study, "corrected", table, "auc"))
        yield row("", "p", column(study, "corrected", table, "p_value"), 3)


def category_rows(studies):
    for name, values in PUBLISHED_CATEGORIES.items():
        yield row("Published", name, values)
    for name, study in studies.items():
        paper, corrected = (
            [both[protocol].each_category for both in study.scores.values()]
            for protocol in ("paper", "corrected")
        )
        for category in paper[0]:
            if not np.isnan(corrected[0][category].auc):
                cells = [
                    f"{ours[category].score:.2f} ({own[category].auc:.2f})"
                    for ours, own in zip(paper, corrected, strict=True)
                ]
                yield [name, category.split("/")[-1], *cells]


def summary_rows(studies):
    def each(title, measure, spec):
        return [title, *(format(measure(study), spec) for study in studies.values())]

    def self_pairs(study):
        return np.mean(study.regions / study.first.collection.sizes)

    def correlation(protocol, field, published):
        return lambda study: spearmanr(column(study, protocol, "objects", field), published)[0]

    _, inter, score = PUBLISHED["objects"]
    yield each("Classes", lambda study: len(study.first.classes), "d")
    yield each("Images, without copies", lambda study: len(study.first.collection.paths), "d")
    yield each("Regions an image", lambda study: study.regions, ".0f")
    yield each("Regions ÷ images a class: what self-pairs add to Intra", self_pairs, ".2f")
    for title, measure in {
        "Inter with the published Inter": correlation("paper", "inter", inter),
        "the paper's score with the published score": correlation("paper", "score", score),
        "the corrected AUC with the published score": correlation("corrected", "auc", score),
    }.items():
        yield each(f"Rank correlation of {title}", measure, ".2f")


def main():
    data = data_folder()
    studies = {
        name: covaria.descriptor_study(
            data / folder, data / f"{folder}-reference.csv", workers=os.cpu_count()
        )
        for name, folder in COLLECTIONS.items()
    }
    publish_table(PAGE, "summary", ["", *studies], summary_rows(studies))
    header = ["", "", *PAPER_DESCRIPTORS]
    for table in PUBLISHED:
        publish_table(PAGE, table, header, table_rows(studies, table))
    publish_table(PAGE, "each_category", header, category_rows(studies))
    ours = np.array(list(studies["101"].seconds_a_pair.values())) * 1e3
    rows = [row("Published", "ms", PUBLISHED_MILLISECONDS, 1), row("101", "ms", ours, 3)]
    publish_table(PAGE, "time", header, rows)


if __name__ == "__main__":
    main()

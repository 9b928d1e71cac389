"""The study of Hemery et al. (2009), repeated.

Hemery, Laurent, Emile and Rosenberger, ICIG 2009, compare eight descriptors on 50 classes of
Caltech-256. "101" and "256" are the [collections](classes.md) `caltech101` and `caltech256`. No
option was tuned on either.
"""

import os

import numpy as np
from scipy.stats import spearmanr

import covaria
from benchmarks.inputs import data
from benchmarks.tables import Table
from covaria.taxonomy.study.experiment import PAPER_DESCRIPTORS

COLLECTIONS = {"101": "caltech101", "256": "caltech256"}
# In the order of PAPER_DESCRIPTORS.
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


def tables():
    """The paper's tables beside ours.

    Table 3 has the paper's score with the corrected AUC in brackets, and leaves out categories of
    one class. Five of the nine categories of 256 hold one class: under the paper's protocol their
    σ_Intra is 0, so the scores in Tables 4 and 5 are huge and say nothing. Table 5 leaves out the
    weakest category, as the paper does, which flatters the rest. In Table 6, ours is the matching
    alone on one thread; the paper names no machine.
    """
    studies = {
        name: covaria.descriptor_study(
            data.collection(folder), data.reference(folder), workers=os.cpu_count()
        )
        for name, folder in COLLECTIONS.items()
    }
    ours = np.array(list(studies["101"].seconds_a_pair.values())) * 1e3
    times = [row("Published", "ms", PUBLISHED_MILLISECONDS, 1), row("101", "ms", ours, 3)]
    yield Table(["Summary", *studies], summary_rows(studies))
    for title, rows in {
        "Table 2: objects": table_rows(studies, "objects"),
        "Table 3: each category": category_rows(studies),
        "Table 4: all categories": table_rows(studies, "categories"),
        "Table 5: one category left out": table_rows(studies, "categories_without_one"),
        "Table 6: time for two images": times,
    }.items():
        yield Table([title, "", *PAPER_DESCRIPTORS], rows)


PARTS = [tables]

"""`covaria study`."""

from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.options import (
    ALL_CORES,
    COLLECTION,
    MAX_FEATURES_HELP,
    DeepestParent,
    Detector,
    KeepCopies,
    LabelColumn,
    NamesFile,
    OutFolder,
    PerClass,
    Ratio,
    Reference,
    Scheduler,
    Seed,
    Split,
    UseCache,
    Workers,
    chosen_reference,
    working_on,
)
from covaria.defaults import PAPER_DETECTOR
from covaria.errors import require


def run(
    folder: Annotated[Path, COLLECTION],
    out: OutFolder,
    reference: Reference = None,
    deepest_parent: DeepestParent = False,
    descriptor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            show_default="the paper's eight",
            help="A descriptor, in its classic form, or 'all'. May be repeated.",
        ),
    ] = None,
    detector: Detector = PAPER_DETECTOR,
    max_features: Annotated[int, typer.Option(metavar="N", help=MAX_FEATURES_HELP)] = 150,
    ratio: Ratio = 0.7,
    leave_out: Annotated[
        str | None,
        typer.Option(
            metavar="CATEGORY",
            show_default="the weakest",
            help="Also score the categories without this one.",
        ),
    ] = None,
    split: Split = None,
    per_class: PerClass = None,
    names: NamesFile = None,
    label_column: LabelColumn = None,
    paper_subset: Annotated[
        bool,
        typer.Option(
            "--paper-subset",
            help="SOURCE is Caltech-256: use the paper's 50 classes, 20 images and categories.",
        ),
    ] = False,
    keep_copies: KeepCopies = False,
    seed: Seed = 0,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Compare how well descriptors tell a data set's classes apart.

    This is the experiment of Hemery et al. 2009. Writes report.html and results.csv.
    """
    from covaria import taxonomy
    from covaria.cli.class_summary import print_skipped
    from covaria.cli.terminal import console, print_table, progress_bars
    from covaria.descriptors.registry import DESCRIPTORS
    from covaria.report.page import number
    from covaria.report.study import check_out, write_study
    from covaria.taxonomy.study.experiment import PAPER_DESCRIPTORS

    chosen = {"split": split, "per-class": per_class, "names": names, "label-column": label_column}
    for option, value in chosen.items():
        require(not paper_subset or value is None, f"--{option} does not go with --paper-subset")
    descriptors = descriptor or PAPER_DESCRIPTORS
    check_out(out)
    with working_on(scheduler, workers) as pool, progress_bars() as progress:
        study = taxonomy.descriptor_study(
            taxonomy.paper_subset(folder) if paper_subset else folder,
            chosen_reference(reference, deepest_parent) or ("hemery" if paper_subset else None),
            list(DESCRIPTORS) if "all" in descriptors else descriptors,
            labels=label_column,
            split=split,
            per_class=per_class,
            names=names,
            detector=detector,
            max_features=max_features,
            ratio=ratio,
            leave_out=leave_out,
            keep_copies=keep_copies,
            seed=seed,
            workers=pool,
            cache=cache,
            progress=progress,
        )
    write_study(study, out)
    used = study.first.collection
    print_skipped(used)
    print(used.reading)
    print(
        f"{len(used.classes)} classes, {len(used.paths):,} images, {len(used.skipped):,} skipped\n"
    )
    rows = []
    for name, both in study.scores.items():
        paper, own = both["paper"].objects, both["corrected"]
        figures = [paper.score, paper.shuffled_score, own.objects.auc]
        figures += [own.categories.auc, own.categories.p_value] if own.categories else []
        rows.append([name, *(number(figure, ".3f") for figure in figures)])
    header = ["Descriptor", "Score", "Shuffled", "Objects", "Categories", "p"]
    print_table(header[: len(rows[0])], rows)
    print("\nScore is the paper's, for classes, and Shuffled the same with random labels.")
    print("Objects and Categories are AUCs, with no image compared with itself: 0.5 is chance.")
    console().print(f"Report: {out / 'report.html'}", soft_wrap=True)

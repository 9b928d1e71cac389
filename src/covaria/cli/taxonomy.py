"""`covaria taxonomy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.cli.options import (
    ALL_CORES,
    COLLECTION,
    MAX_FEATURES_HELP,
    RATIO_HELP,
    DeepestParent,
    KeepCopies,
    LabelColumn,
    NamesFile,
    OutFolder,
    PerClass,
    Reference,
    Scheduler,
    Seed,
    Split,
    UseCache,
    Workers,
    chosen_reference,
    working_on,
)
from covaria.defaults import ASSOCIATIONS_DETECTOR
from covaria.errors import CovariaError, require

Measure = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        show_default="learned, or pooled without its weights",
        help="How images are compared: learned (a pretrained network; fetches 88 MB once), "
        "pooled (texture and colour; no download) or associations (matching details; slow).",
    ),
]
Protocol = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="corrected never compares an image with itself. paper does, to reproduce "
        "Hemery et al. 2009, and gives associations their detector and descriptor.",
    ),
]


def _option(metavar: str, default: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, show_default=default or False, help=text)


def run(
    out: OutFolder,
    folder: Annotated[Path | None, COLLECTION] = None,
    reference: Reference = None,
    deepest_parent: DeepestParent = False,
    split: Split = None,
    per_class: PerClass = None,
    names: NamesFile = None,
    label_column: LabelColumn = None,
    measure: Measure = None,
    protocol: Protocol = "corrected",
    embeddings: Annotated[
        Path | None,
        _option(
            "FILE", "", "Your own vectors and labels (.npz or a table), in place of a measure."
        ),
    ] = None,
    dimensions: Annotated[
        str | None,
        _option("TITLES", "", "For --embeddings: the vectors' columns, such as 'e*' or 'x,y'."),
    ] = None,
    max_features: Annotated[
        int | None, _option("N", "150", f"For associations. {MAX_FEATURES_HELP}")
    ] = None,
    ratio: Annotated[float | None, _option("R", "0.7", f"For associations. {RATIO_HELP}")] = None,
    detector: Annotated[
        str | None, _option("NAME", ASSOCIATIONS_DETECTOR, "For associations: the detector.")
    ] = None,
    descriptor: Annotated[
        str | None, _option("NAME", "sift", "For associations: the descriptor.")
    ] = None,
    model: Annotated[
        str | None,
        _option(
            "NAME_OR_FOLDER",
            "facebook/dinov2-small",
            "For learned: a network, by its Hugging Face name or its folder.",
        ),
    ] = None,
    device: Annotated[str | None, _option("NAME", "cpu", "For learned: a PyTorch device.")] = None,
    keep_copies: KeepCopies = False,
    seed: Seed = 0,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Find classes that look alike, wrong labels, duplicates and leaks.

    Writes report.html with the tree of the classes, similarity.csv for covaria score, tree.nwk,
    images.csv, duplicates.csv and summary.json.
    """
    from covaria import taxonomy
    from covaria.cli.class_summary import print_summary
    from covaria.cli.terminal import progress_bars
    from covaria.results import check_out, write_results

    options = {
        "labels": label_column,
        "measure": measure,
        "max_features": max_features,
        "ratio": ratio,
        "detector": detector,
        "descriptor": descriptor,
        "model": model,
        "device": device,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    shared: dict[str, Any] = {
        "split": split,
        "per_class": per_class,
        "names": names,
        "reference": chosen_reference(reference, deepest_parent),
        "protocol": protocol,
        "keep_copies": keep_copies,
        "seed": seed,
    }
    require(embeddings or not dimensions, "--dimensions goes with --embeddings")
    check_out(out)
    with working_on(scheduler, workers) as pool, progress_bars() as progress:
        shared["progress"] = progress
        if embeddings:
            unused = next(iter(given), "").replace("_", "-").replace("labels", "label-column")
            require(not given, f"--{unused} does not go with --embeddings")
            shared["root"] = folder or embeddings.parent
            shared["dimensions"] = dimensions.split(",") if dimensions else None
            result = taxonomy.embedding_similarity(embeddings, **shared)
        elif folder:
            result = taxonomy.class_similarity(folder, workers=pool, cache=cache, **shared, **given)
        else:
            raise CovariaError("give a SOURCE, such as a folder of class folders, or --embeddings")
        found = write_results(result, out, workers=workers, progress=progress)
    print_summary(result, found, out)

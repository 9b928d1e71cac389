"""`covaria taxonomy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.cli.options import (
    ALL_CORES,
    COLLECTION,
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
        help="learned (a pretrained network), pooled (no download) or associations (the paper's).",
    ),
]
Protocol = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="corrected, or paper, which also compares each image with itself, "
        "and gives associations the classic detector and descriptors.",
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
        int | None, _option("N", "150", "For associations: the most regions an image.")
    ] = None,
    ratio: Annotated[
        float | None, _option("R", "0.7", "For associations: the nearest-neighbour ratio.")
    ] = None,
    detector: Annotated[
        str | None, _option("NAME", ASSOCIATIONS_DETECTOR, "For associations.")
    ] = None,
    descriptor: Annotated[str | None, _option("NAME", "sift", "For associations.")] = None,
    model: Annotated[
        str | None,
        _option(
            "NAME_OR_FOLDER", "facebook/dinov2-small", "For learned: a model on the hub or on disk."
        ),
    ] = None,
    device: Annotated[str | None, _option("NAME", "cpu", "For learned: a PyTorch device.")] = None,
    keep_copies: KeepCopies = False,
    seed: Seed = 0,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Measure how alike image classes look, and build their tree."""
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
            raise CovariaError("give a FOLDER with one subfolder a class, or --embeddings FILE")
        found = write_results(result, out, workers=workers, progress=progress)
    print_summary(result, found, out)

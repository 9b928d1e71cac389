"""Options that several commands share. Use as `workers: Workers = ALL_CORES`."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.errors import require
from covaria.runtime.limits import usable_cores

ALL_CORES = usable_cores()
IMAGES_HELP = "Image files, folders, or .txt lists with one path a line."
MAX_FEATURES_HELP = "Keep each image's N strongest regions."
RATIO_HELP = "Keep a match only if its distance is at most R times the second nearest's."


def working_on(scheduler: str | None, workers: int) -> AbstractContextManager[Any]:
    """What to give the library as `workers`: the cluster's executor, or else the threads."""
    if scheduler is None:
        return nullcontext(workers)
    from covaria.runtime.cluster import connect

    # It would print tracebacks before the one line that tells of a lost scheduler.
    logging.getLogger("distributed.client").disabled = True
    return connect(scheduler)


def _detector_names() -> list[str]:
    from covaria.detectors.registry import DETECTORS

    return list(DETECTORS)


def _descriptor_names() -> list[str]:
    from covaria.descriptors.registry import DESCRIPTORS

    return list(DESCRIPTORS)


Workers = Annotated[
    int,
    typer.Option(min=1, metavar="N", show_default="all cores", help="How many threads to use."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on a Dask cluster, in a network that you trust."),
]
UseCache = Annotated[
    bool,
    typer.Option(envvar="COVARIA_CACHE", help="Keep and reuse finished work; see covaria cache."),
]
OutFolder = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")
]
COLLECTION = typer.Argument(
    metavar="SOURCE",
    help="The data set: a folder for each class, a table of paths and labels, COCO, VOC or YOLO "
    "boxes, or zip, tar, Parquet or .npz files.",
)
Split = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|all", show_default="train", help="The split whose classes are compared."
    ),
]
PerClass = Annotated[
    int | None,
    typer.Option(metavar="N", help="Compare and check only each class's first N images."),
]
NamesFile = Annotated[
    Path | None,
    typer.Option("--names", metavar="FILE", help="Words for class ids, such as n02114367."),
]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="TITLE", help="The column of a table that holds the labels.")
]
Reference = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Your own hierarchy of the classes: a table, a Newick file or nested folders; "
        "or 'hemery', for Caltech-256.",
    ),
]
DeepestParent = Annotated[
    bool,
    typer.Option(
        "--deepest-parent",
        help="Where --reference gives a child several parents, as WordNet does, keep the deepest.",
    ),
]
KeepCopies = Annotated[
    bool, typer.Option("--keep-copies", help="Treat copies of a picture as different images.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")]
Detector = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        autocompletion=_detector_names,
        help="The region detector, such as mser, 'mser(delta=0.1)', classic:dog or opencv:SIFT.",
    ),
]
Descriptor = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        autocompletion=_descriptor_names,
        help="The descriptor, such as sift, 'sift(clip=0.3)', classic:sift or opencv:ORB.",
    ),
]
MaxSize = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="PIXELS",
        help="Reduce larger images to this longer side. Coordinates stay those of the original.",
    ),
]
Upright = Annotated[
    bool, typer.Option("--upright", help="Assume that no image is rotated. This matches better.")
]
Ratio = Annotated[float, typer.Option(metavar="R", help=RATIO_HELP)]
Mutual = Annotated[bool, typer.Option(help="Keep only matches that hold in both directions.")]


def chosen_reference(reference: str | None, deepest_parent: bool) -> Any:
    """Return what --reference and --deepest-parent stand for, or None without them."""
    from covaria.taxonomy.reference import read_reference

    require(reference or not deepest_parent, "--deepest-parent goes with --reference")
    return read_reference(reference, deepest_parent=deepest_parent) if reference else None

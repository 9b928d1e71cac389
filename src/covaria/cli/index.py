"""covaria index"""

from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.cli.options import (
    ALL_CORES,
    IMAGES_HELP,
    MAX_FEATURES_HELP,
    Scheduler,
    UseCache,
    Workers,
    working_on,
)
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import require


def run(
    photos: Annotated[
        list[Path],
        typer.Argument(metavar="PHOTOS", help=IMAGES_HELP),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The index, such as photos.index.")],
    detector: Annotated[
        str | None,
        typer.Option(metavar="NAME", show_default=DEFAULT_DETECTOR, help="The region detector."),
    ] = None,
    descriptor: Annotated[
        str | None,
        typer.Option(metavar="NAME", show_default=DEFAULT_DESCRIPTOR, help="The descriptor."),
    ] = None,
    max_features: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", show_default="1000", help=MAX_FEATURES_HELP),
    ] = None,
    max_size: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="PIXELS",
            show_default="1024",
            help="Reduce larger images to this longer side.",
        ),
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright", help="Assume that no image or query is rotated.")
    ] = False,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Index photographs for covaria search.

    An existing index gains the images that are new or have changed, and keeps its options.
    """
    from covaria.batch.index import ImageIndex
    from covaria.cli.terminal import progress_bars
    from covaria.files.replacing import exists, require_replaceable
    from covaria.search.storage import INDEX

    stated = {
        "detector": detector,
        "descriptor": descriptor,
        "max_features": max_features,
        "max_size": max_size,
        "upright": upright or None,
    }
    options: dict[str, Any] = {name: value for name, value in stated.items() if value is not None}
    require_replaceable(out, INDEX)
    index = ImageIndex.load(out) if exists(out) and out.stat().st_size else ImageIndex(**options)
    for name, value in options.items():
        require(
            value == index.options[name],
            f"{out} was made with {name}={index.options[name]}; "
            f"leave out --{name.replace('_', '-')}, or choose another --out",
        )
    before = len(index)
    with working_on(scheduler, workers) as pool, progress_bars() as progress:
        index.add(photos, save_to=out, workers=pool, cache=cache, progress=progress)
    size = out.stat().st_size / 1e6
    print(f"Images: {len(index):,}. New: {len(index) - before:,}. Size: {size:,.1f} MB.")
    print(f"The index is in {out}")

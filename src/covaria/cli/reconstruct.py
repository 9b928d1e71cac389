"""covaria reconstruct"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.extract import MASK_HELP, SELECT_HELP, SELECTIONS, Intrinsics
from covaria.cli.options import (
    ALL_CORES,
    MAX_FEATURES_HELP,
    MaxSize,
    OutFolder,
    Scheduler,
    UseCache,
    Workers,
    working_on,
)

_LISTED_IMAGES = 10


def run(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PHOTOS_OR_VIDEO",
            help="A folder, a .txt list with one path a line, or a video.",
        ),
    ],
    out: OutFolder,
    select: Annotated[
        str | None, typer.Option(metavar=SELECTIONS, show_default="by the input", help=SELECT_HELP)
    ] = None,
    intrinsics: Intrinsics = None,
    single_camera: Annotated[
        bool,
        typer.Option(
            "--single-camera", help="One camera, at one zoom, took all images of one size."
        ),
    ] = False,
    mapper: Annotated[
        str, typer.Option(metavar="incremental|global", help="Which of pycolmap's mappers to use.")
    ] = "incremental",
    max_features: Annotated[int, typer.Option(min=1, metavar="N", help=MAX_FEATURES_HELP)] = 8192,
    max_size: MaxSize = 3200,
    mask: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help=MASK_HELP),
    ] = None,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Find the cameras and 3D points of photographs or a video.

    It writes COLMAP's layout, ready for Gaussian splatting or dense stereo, and a report.
    It needs the extra [colmap], and for a video also [video].
    """
    from covaria.cli.terminal import progress_bars
    from covaria.extraction.options import Extraction
    from covaria.reconstruction import reconstruct

    with working_on(scheduler, workers) as pool, progress_bars() as progress:
        done = reconstruct(
            source,
            out,
            select=select,
            intrinsics=intrinsics,
            single_camera=single_camera,
            mapper=mapper,
            extraction=Extraction(max_features=max_features, max_size=max_size, mask=mask),
            workers=pool,
            progress=progress,
            cache=cache,
        )
    for name, cause in list(done.left_out.items())[:_LISTED_IMAGES]:
        print(f"Left out {name}: {cause}", file=sys.stderr)
    for note in done.notes:
        print(note)
    overlapping = sum(map(bool, done.matches.values()))
    print(f"Pairs ({done.select}): {len(done.matches):,}, of which {overlapping:,} overlap.")
    if len(done.models) > 1:
        print(f"The images form {len(done.models)} separate models.")
    for number, model in enumerate(done.models):
        sizes = f"{len(model.names):,} images, {len(model.points):,} points"
        print(f"sparse/{number}: {sizes}, reprojection error {model.reprojection_error:.2f} px.")
    if done.left_out:
        print(f"Images left out: {len(done.left_out):,}. The report gives each one's likely cause.")
    print(f"Results are in {out}; open {out / 'report.html'}")

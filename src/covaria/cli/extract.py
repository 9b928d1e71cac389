"""covaria extract"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.options import (
    ALL_CORES,
    IMAGES_HELP,
    MAX_FEATURES_HELP,
    RATIO_HELP,
    Descriptor,
    Detector,
    MaxSize,
    Mutual,
    Scheduler,
    Upright,
    UseCache,
    Workers,
    working_on,
)
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR

SELECTIONS = "all|similar|sequence|gps"
SELECT_HELP = "Which pairs to match: all, those that look alike, or neighbours in name or place."
MASK_HELP = (
    "Find regions only where this is not black: one image for all, or a folder with a.jpg.png "
    "or a.png for each a.jpg."
)
Intrinsics = Annotated[
    str | None,
    typer.Option(
        metavar="FX,FY,CX,CY|FILE",
        help="The known camera, perhaps with k1,k2,p1,p2; or a JSON file with each image's K.",
    ),
]


def run(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGES", help=IMAGES_HELP),
    ],
    out: Annotated[
        str,  # A Path would lose the slash that marks a folder.
        typer.Option(
            metavar="PATH",
            help="A folder; or a file: COLMAP's .db, hloc's .h5, or one image's .npz.",
        ),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            show_default="by the suffix .npz, .txt, .db or .h5; else npz",
            help="npz, oxford, oxford2, oxford2-13, colmap or hloc.",
        ),
    ] = None,
    detector: Detector = DEFAULT_DETECTOR,
    descriptor: Descriptor = DEFAULT_DESCRIPTOR,
    max_features: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            show_default="all; colmap and hloc: 8192",
            help=MAX_FEATURES_HELP,
        ),
    ] = None,
    max_size: MaxSize = None,
    upright: Upright = False,
    mask: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help=MASK_HELP),
    ] = None,
    draw: Annotated[bool, typer.Option("--draw", help="Also draw each image's regions.")] = False,
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            show_default="the deepest that holds them all",
            help="The folder from which images are named.",
        ),
    ] = None,
    match: Annotated[
        bool, typer.Option("--match", help="For colmap and hloc: also match and verify.")
    ] = False,
    select: Annotated[
        str | None,
        typer.Option(
            metavar=SELECTIONS, show_default="all", help=f"{SELECT_HELP} Implies --match."
        ),
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Match these pairs, two names a line. Implies --match."),
    ] = None,
    ratio: Annotated[
        float | None,
        typer.Option(metavar="R", help=f"{RATIO_HELP} This is slower."),
    ] = None,
    mutual: Mutual = True,
    verify: Annotated[
        bool, typer.Option(help="Keep the matches that fit a rigid scene, and refine them.")
    ] = True,
    single_camera: Annotated[
        bool,
        typer.Option(
            "--single-camera",
            help="For colmap: one camera, at one zoom, took all images of one size.",
        ),
    ] = False,
    intrinsics: Intrinsics = None,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Write features and matches, for COLMAP, hloc or your own code.

    An existing COLMAP database or hloc file is added to, and loses nothing. Matching refines
    the places of Covaria's own keypoints in images that have no matches yet.
    """
    import covaria
    from covaria.batch.export import extract_files
    from covaria.batch.pairs import Pairing
    from covaria.cli.terminal import progress_bars
    from covaria.extraction.options import Extraction
    from covaria.sources.listing import read_pairs

    extraction = Extraction(
        detector=detector,
        descriptor=descriptor,
        max_features=max_features,
        max_size=max_size,
        upright=upright,
        mask=mask,
        draw=covaria.draw_regions if draw else None,
    )
    match = match or pairs is not None or select is not None
    if not match and (ratio is not None or not mutual or not verify):
        print("Without --match, nothing is matched, so its options are unused.", file=sys.stderr)
    pairing = Pairing(
        pairs=read_pairs(pairs) if pairs else None,
        select=select or "all",
        ratio=ratio,
        mutual=mutual,
        verify=verify,
    )
    with working_on(scheduler, workers) as pool, progress_bars() as progress:
        done = extract_files(
            images,
            out,
            format,
            extraction=extraction,
            pairing=pairing if match else None,
            root=root,
            single_camera=single_camera,
            intrinsics=intrinsics,
            workers=pool,
            cache=cache,
            progress=progress,
        )
    for skipped in done.skipped:
        print(f"Skipped {skipped.path}: {skipped.reason}", file=sys.stderr)
    print(f"Images: {len(done.regions):,}. Regions: {sum(done.regions.values()):,}.")
    if done.kept:
        print(f"Images that {out} already held, and keeps as they were: {len(done.kept):,}.")
    counts = list(done.matches.values())
    if match and verify:
        overlapping = f"{sum(map(bool, counts)):,} overlap"
        print(f"Pairs: {len(counts):,}, of which {overlapping}. Verified matches: {sum(counts):,}.")
    elif match:
        print(f"Pairs: {len(counts):,}. Unverified matches: {sum(counts):,}.")
    print(f"Results are in {' and '.join(map(str, done.outputs))}")

"""covaria match"""

from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.options import (
    ALL_CORES,
    Descriptor,
    Detector,
    MaxSize,
    Mutual,
    OutFolder,
    Ratio,
    Seed,
    Upright,
    Workers,
)
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR


def run(
    a: Annotated[Path, typer.Argument(metavar="A", help="The first image.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The second image.")],
    out: OutFolder,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="homography (a plane or a turning camera), affine, or fundamental (any scene).",
        ),
    ] = "homography",
    detector: Detector = DEFAULT_DETECTOR,
    descriptor: Descriptor = DEFAULT_DESCRIPTOR,
    max_features: Annotated[
        int, typer.Option(min=1, metavar="N", help="Keep an image's N strongest regions.")
    ] = 8192,
    max_size: MaxSize = None,
    upright: Upright = False,
    ratio: Ratio = 0.8,
    mutual: Mutual = True,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="PIXELS",
            show_default="3; fundamental: 2",
            help="The largest error of a verified match, in the second image.",
        ),
    ] = None,
    seed: Seed = 0,
    workers: Workers = ALL_CORES,
) -> None:
    """Match two images and verify their geometry.

    Writes matches.csv, model.json and matches.png.
    """
    from covaria.files.writing import result_folder
    from covaria.matching.images import match_images
    from covaria.report.matches import FILES, write_match

    with result_folder(out, "match", FILES) as drafts:
        found = match_images(
            a,
            b,
            model,
            detector=detector,
            descriptor=descriptor,
            max_features=max_features,
            max_size=max_size,
            upright=upright,
            ratio=ratio,
            mutual=mutual,
            threshold=threshold,
            seed=seed,
            workers=workers,
        )
        write_match(drafts, found, a, b)
    print(
        f"Regions: {len(found.a)} and {len(found.b)}. Candidate matches: {len(found.candidates)}."
    )
    if found.related:
        error = found.errors.mean()
        print(f"Verified: {len(found.matches)} ({model}, mean error {error:.2f} px).")
    else:
        print(f"The images look unrelated: no {model} model fits more matches than chance would.")
    print(f"Results are in {out}")

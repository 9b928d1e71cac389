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
    Seed,
    Upright,
    Workers,
)
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import CovariaError, require


def run(
    a: Annotated[Path, typer.Argument(metavar="A", help="The first image.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The second image.")],
    out: OutFolder,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="homography (a plane or a turning camera), affine, similarity, "
            "fundamental (any scene), or essential (any scene, with --intrinsics).",
        ),
    ] = "homography",
    intrinsics: Annotated[
        str | None,
        typer.Option(
            metavar="K",
            help="For --model essential: FX,FY,CX,CY in pixels, or a file of the 3 × 3 matrix.",
        ),
    ] = None,
    intrinsics_b: Annotated[
        str | None,
        typer.Option(metavar="K", show_default="as for A", help="The same for another camera B."),
    ] = None,
    mask_a: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Match only where this is not black in A.")
    ] = None,
    mask_b: Annotated[Path | None, typer.Option(metavar="IMAGE", help="The same for B.")] = None,
    effort: Annotated[
        str, typer.Option(metavar="NAME", help="thorough, or quick for the first pass alone.")
    ] = "thorough",
    detector: Detector = DEFAULT_DETECTOR,
    descriptor: Descriptor = DEFAULT_DESCRIPTOR,
    max_features: Annotated[
        int, typer.Option(min=1, metavar="N", help="Keep an image's N strongest regions.")
    ] = 8192,
    max_size: MaxSize = None,
    upright: Upright = False,
    ratio: Annotated[
        float | None,
        typer.Option(
            metavar="R", help="Also demand this ratio of nearest to second nearest distance."
        ),
    ] = None,
    mutual: Mutual = True,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="PIXELS",
            show_default="3; fundamental: 2; essential: 1.25",
            help="The largest error of a verified match, in the second image.",
        ),
    ] = None,
    seed: Seed = 0,
    workers: Workers = ALL_CORES,
) -> None:
    """Match two images and verify their geometry.

    Writes matches.csv, model.json and matches.png, and for a plane warped.png and overlay.png.
    """
    from covaria.files.writing import result_folder
    from covaria.matching.images import match_images
    from covaria.report.matches import FILES, write_match

    require(intrinsics or not intrinsics_b, "--intrinsics-b needs --intrinsics, for image A")
    require(intrinsics or model != "essential", "--model essential needs --intrinsics")
    require(not intrinsics or model == "essential", "--intrinsics needs --model essential")
    cameras = None
    if intrinsics:
        cameras = [_camera_matrix(text) for text in (intrinsics, intrinsics_b or intrinsics)]
    with result_folder(out, "match", FILES) as drafts:
        found = match_images(
            a,
            b,
            model,
            intrinsics=cameras,
            masks=(mask_a, mask_b),
            effort=effort,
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
        print(f"Found by the {found.pass_name} pass.")
    else:
        print(f"The images look unrelated: no {model} model fits more matches than chance would.")
    print(f"Results are in {out}")


def _camera_matrix(text: str) -> list[list[float]]:
    """K from "FX,FY,CX,CY", or from the file that the text names."""
    from covaria.files.numbers import read_numbers

    if Path(text).is_file():
        values = read_numbers(Path(text)).values
        require(len(values) == 9, f"{text} must hold a 3 × 3 matrix, not {len(values)} numbers")
        return values.reshape(3, 3).tolist()
    try:
        fx, fy, cx, cy = map(float, text.split(","))
    except ValueError:
        raise CovariaError(f"intrinsics must be FX,FY,CX,CY or a file, not {text!r}") from None
    return [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]

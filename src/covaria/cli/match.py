"""covaria match"""

from pathlib import Path
from typing import Annotated

import typer

from covaria.cli.options import (
    ALL_CORES,
    MAX_FEATURES_HELP,
    RATIO_HELP,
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
from covaria.errors import CovariaError, naming, require


def run(
    a: Annotated[Path, typer.Argument(metavar="A", help="The first image.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The second image.")],
    out: OutFolder,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The geometry: homography (a plane or a turning camera), affine, similarity, "
            "fundamental (any scene), or essential (any scene, with --intrinsics).",
        ),
    ] = "homography",
    intrinsics: Annotated[
        str | None,
        typer.Option(
            metavar="FX,FY,CX,CY|FILE",
            help="For --model essential: the known camera, in pixels, as in reconstruct.",
        ),
    ] = None,
    intrinsics_b: Annotated[
        str | None,
        typer.Option(
            metavar="FX,FY,CX,CY|FILE", show_default="as for A", help="Another camera for B."
        ),
    ] = None,
    mask_a: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="Match only where this is not black in A.")
    ] = None,
    mask_b: Annotated[Path | None, typer.Option(metavar="IMAGE", help="The same for B.")] = None,
    effort: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="thorough also tries other light, sensors, tilts and mirrors; quick does not.",
        ),
    ] = "thorough",
    detector: Detector = DEFAULT_DETECTOR,
    descriptor: Descriptor = DEFAULT_DESCRIPTOR,
    max_features: Annotated[int, typer.Option(min=1, metavar="N", help=MAX_FEATURES_HELP)] = 8192,
    max_size: MaxSize = None,
    upright: Upright = False,
    ratio: Annotated[
        float | None,
        typer.Option(metavar="R", help=RATIO_HELP),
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
    """Match two images, and align them or find their pose.

    Writes matches.csv, model.json and matches.png, and for a plane warped.png and overlay.png.
    """
    from covaria.files.writing import result_folder
    from covaria.matching.images import match_images
    from covaria.report.matches import FILES, write_match
    from covaria.runtime.precompiling import expect

    require(intrinsics or not intrinsics_b, "--intrinsics-b needs --intrinsics, for image A")
    require(intrinsics or model != "essential", "--model essential needs --intrinsics")
    require(not intrinsics or model == "essential", "--intrinsics needs --model essential")
    cameras = None
    if intrinsics:
        cameras = [_camera_matrix(intrinsics, a), _camera_matrix(intrinsics_b or intrinsics, b)]
    if model not in ("fundamental", "essential"):
        expect("warp")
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


def _camera_matrix(intrinsics: str, image: Path) -> list[list[float]]:
    """The image's K, from any form that `covaria reconstruct` takes."""
    from covaria.formats.intrinsics import read_calibration
    from covaria.imaging.decoding import image_size

    calibration = read_calibration(intrinsics)
    camera = calibration.of(image.as_posix()) or calibration.of(image.name)
    if camera is None:
        raise CovariaError(f"{intrinsics} has no camera for {image.name}")
    require(not len(camera.distortion), "match takes no distortion; undistort the images first")
    size = image_size(image)
    with naming(str(image)):
        camera.require_size(size)
    return camera.matrix.tolist()

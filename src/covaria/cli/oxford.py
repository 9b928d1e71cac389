"""covaria oxford"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from covaria.cli.oxford_flags import OxfordJob
    from covaria.features import Features

CONTEXT = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def run(context: typer.Context) -> None:
    """Stand in for the Oxford programs, such as h_affine.ln.

    \b
    Detectors:    -hesaff -haraff -heslap -harlap -har
    Threshold:    -thres T (default 100), or -hesThres T, -harThres T
    Descriptors:  -sift -gloh -pca (or -gpca) -sc -spin -cc -mom -jla -koen -cf
                  -noangle keeps them upright
    Input:        -i IMAGE, and -p1 or -p2 REGIONS in place of a detector
    Output:       -o or -o1 FILE (format 1), -o2 FILE (format 2: 13 columns
                  with a detector, as in extract_features.ln; else 12)
                  by default IMAGE.hesaff, IMAGE.hesaff.sift or REGIONS.sift
    Drawing:      -DR (ellipses) or -DC (circles) into FILE.png, -c GREY
    """
    from covaria.cli.oxford_flags import parse_flags

    job = parse_flags(context.args)

    import covaria
    from covaria.cli.oxford_detectors import detect_like_oxford
    from covaria.files.pictures import DRAWING
    from covaria.files.writing import whole_file
    from covaria.formats.files import file_format
    from covaria.naming import CLASSIC

    outputs = list(job.outputs)
    with ExitStack() as stack:
        # Every output and input is checked before the first kernel compiles.
        if job.draw:
            outputs.append(Path(f"{outputs[0]}.png"))
            drawing = stack.enter_context(whole_file(outputs[-1], DRAWING))
        formats = {path: file_format(path, name) for path, name in job.outputs.items()}
        drafts = {
            path: stack.enter_context(whole_file(path, formats[path].kind)) for path in formats
        }
        given = covaria.read_features(job.regions, "oxford") if job.regions else None
        scene = covaria.Scene(job.image)

        if given is None:
            features = detect_like_oxford(scene, str(job.detector), job.threshold)
        else:
            features = replace(given, image_size=scene.size)
        if job.descriptor:
            classic = CLASSIC + job.descriptor
            features = covaria.describe(scene, features, classic, upright=job.upright)

        for path, draft in drafts.items():
            formats[path].write(draft, features)
        if job.draw:
            drawing.write_bytes(_drawing(job, features, max(scene.size)))
    print(f"Regions: {len(features):,}. Results are in {' and '.join(map(str, outputs))}")


def _drawing(job: "OxfordJob", features: "Features", longer_side: int) -> bytes:
    from covaria.features import circular_frames
    from covaria.files.pictures import picture_bytes
    from covaria.report.drawing import draw_regions

    if job.draw == "DC":
        features = replace(features, frames=circular_frames(features.centres, features.radii))
    colour = "yellow" if job.grey is None else "#" + f"{job.grey:02x}" * 3
    return picture_bytes(draw_regions(job.image, features, colour=colour, max_size=longer_side))

"""covaria oxford"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import typer

CONTEXT = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def run(context: typer.Context) -> None:
    """Take the flags of the Oxford programs.

    \b
    Detectors:    -hesaff -haraff -heslap -harlap -har
    Threshold:    -thres T (default 100), or -hesThres T, -harThres T
    Descriptors:  -sift -gloh -pca (or -gpca) -sc -spin -cc -mom -jla -koen -cf
                  -noangle keeps them upright
    Input:        -i IMAGE, and -p1 or -p2 REGIONS in place of a detector
    Output:       -o or -o1 FILE (format 1), -o2 FILE (format 2)
                  by default IMAGE.hesaff, IMAGE.hesaff.sift or REGIONS.sift
    Drawing:      -DR (ellipses) or -DC (circles) into FILE.png, -c GREY
    """
    from covaria.cli.oxford_flags import parse_flags

    job = parse_flags(context.args)

    import covaria
    from covaria.cli.oxford_detectors import detect_like_oxford
    from covaria.features import circular_frames
    from covaria.files.pictures import DRAWING, picture_bytes
    from covaria.files.writing import whole_file
    from covaria.formats.files import FORMATS

    outputs = list(job.outputs)
    with ExitStack() as stack:
        drafts = {
            stack.enter_context(whole_file(path, FORMATS[format].kind)): FORMATS[format]
            for path, format in job.outputs.items()
        }
        if job.draw:
            outputs.append(Path(f"{outputs[0]}.png"))
            picture = stack.enter_context(whole_file(outputs[-1], DRAWING))
        scene = covaria.Scene(job.image)
        if job.regions:
            features = covaria.read_features(job.regions, "oxford", image_size=scene.size)
        else:
            features = detect_like_oxford(scene, str(job.detector), job.threshold)
        if job.descriptor:
            features = covaria.describe(scene, features, job.descriptor, upright=job.upright)
        for draft, format in drafts.items():
            format.write(draft, features)
        if job.draw:
            if job.draw == "DC":
                features = replace(
                    features, frames=circular_frames(features.centres, features.radii)
                )
            colour = "yellow" if job.grey is None else "#" + f"{job.grey:02x}" * 3
            drawn = covaria.draw_regions(
                job.image, features, colour=colour, max_size=max(scene.size)
            )
            picture.write_bytes(picture_bytes(drawn))
    print(f"Regions: {len(features):,}. Results are in {' and '.join(map(str, outputs))}")

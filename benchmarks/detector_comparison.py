"""The slides' comparisons, on the classics. With --write, it renews docs/detectors.md.

The comparisons read oxford/ from the folder that COVARIA_DATA names, and take about three minutes.
The gallery shows NASA's public-domain portrait from scikit-image. Name parts to redo only them:
gallery, points, scale, affine, together.
"""

import sys

from pages import DOCS, NAMED, WRITE, publish_table
from timing import data_folder

# isort: split
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage.data import astronaut

import covaria
from covaria.benchmark import evaluate, read_sequence, read_sequences, synthetic_sequence
from covaria.detectors.registry import DETECTORS
from covaria.report.benchmark_plots import plot_by_transformation

POINTS = ["harris", "improved-harris", "foerstner", "cottier", "heitger", "horaud"]
SCALE = ["log", "dog", "harris-laplace", "hessian-laplace"]
AFFINE = ["harris-affine", "hessian-affine", "mser", "ibr", "ebr", "salient"]
PROTOCOL = {"protocol": "oxford", "max_features": 1000}


def oxford():
    return data_folder() / "oxford"


def classics(names):
    return {name: "+".join(f"classic:{part}" for part in name.split("+")) for name in names}


def save_plot(name, results, measure, **where):
    if not WRITE:
        return
    path = DOCS / "images" / f"detectors-{name}.png"
    plot_by_transformation(results, measure, **where).savefig(path, dpi=90)
    picture = Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    picture.save(path, optimize=True)


def write_table(name, header, rows):
    publish_table("detectors.md", name, header, ([f"`{first}`", *rest] for first, *rest in rows))


def gallery():
    photo, side = astronaut(), 240
    sheet = Image.new("RGB", (4 * side, 4 * side))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for index, name in enumerate(DETECTORS):
        regions = covaria.detect(photo, name, max_features=60)
        x, y = index % 4 * side, index // 4 * side
        sheet.paste(covaria.draw_regions(photo, regions, max_size=side - 4), (x + 2, y + 2))
        pen.rectangle([x, y, x + 14 + pen.textlength(name, font), y + 24], "black")
        pen.text((x + 7, y + 3), name, "white", font)
    if WRITE:
        sheet.save(DOCS / "images" / "detectors-gallery.jpg", quality=60, optimize=True)


def points():
    sequences = [read_sequence(oxford() / name) for name in ("graf", "wall")]
    angles = range(15, 181, 15)
    rotation = synthetic_sequence(sequences[0].images[0], "rotation", angles, name="graf, rotation")
    results = evaluate(
        [rotation, *sequences], classics(POINTS), max_features=1000, evaluations=["points"]
    )
    save_plot("points", results, "point_repeatability")
    columns = {
        f"{title}, {epsilon} px": {"sequence": names, "parameter": epsilon}
        for title, names in [("Rotation", rotation.name), ("Perspective", ["graf", "wall"])]
        for epsilon in (0.5, 1.5)
    }
    measure = "point_repeatability_by_distance"
    rows = (
        [name, *(f"{results.mean(measure, detector=name, **w):.0%}" for w in columns.values())]
        for name in POINTS
    )
    write_table("points", ["Detector", *columns], rows)


def scale():
    sequences = [read_sequence(oxford() / name) for name in ("boat", "bark", "graf", "wall")]
    names = [*SCALE, "hessian-affine"]
    results = evaluate(sequences, classics(names), evaluations=["regions"], **PROTOCOL)
    save_plot("scale", results, "repeatability")
    columns = {"Zoom": {"sequence": ["boat", "bark"]}}
    columns |= {f"{n}°": {"sequence": ["graf", "wall"], "amount": n} for n in range(20, 61, 10)}
    rows = (
        [
            name,
            *(f"{results.mean('repeatability', detector=name, **w):.0%}" for w in columns.values()),
        ]
        for name in names
    )
    write_table("scale", ["Detector", *columns], rows)


def affine():
    methods = classics([*AFFINE, "hessian-affine+mser"])
    results = evaluate(
        oxford(), methods, "classic:sift", evaluations=["regions", "matching"], **PROTOCOL
    )
    save_plot("affine", results, "repeatability", detector=AFFINE)
    save_plot("matching", results, "matching_score", detector=AFFINE)
    viewpoint = {"sequence": ["graf", "wall"]}

    def row(name):
        def mean(measure, **where):
            return results.mean(measure, detector=name, **where)

        shares = [
            mean("repeatability"),
            mean("matching_score"),
            mean("repeatability", scene_type="structured"),
            mean("repeatability", scene_type="textured"),
            mean("repeatability", **viewpoint),
            mean("repeatability_by_error", parameter=0.2, **viewpoint),
        ]
        found = [len(covaria.detect(s.images[0], methods[name])) for s in results.sequences]
        return [
            name,
            *(f"{share:.0%}" for share in shares),
            f"{mean('correspondences'):.0f}",
            f"{np.mean(found):,.0f}",
        ]

    header = ["Detector", "Repeatability", "Matching score", "Structured", "Textured", "Viewpoint"]
    header += ["Viewpoint, error < 20%", "Correspondences", "Regions without a budget"]
    write_table("affine", header, map(row, methods))


def together():
    scenes = [covaria.Scene(sequence.images[0]) for sequence in read_sequences(oxford())]
    found = {
        name: [covaria.detect(scene, method, max_features=1000) for scene in scenes]
        for name, method in classics(AFFINE).items()
    }

    def shared(first, second):
        pairs = zip(found[first], found[second], strict=True)
        return np.mean([covaria.repeatability(a, b, np.eye(3)).score for a, b in pairs])

    rows = (
        [
            first,
            *(
                f"{shared(first, second):.0%}" if j < i else ""
                for j, second in enumerate(AFFINE[:-1])
            ),
        ]
        for i, first in enumerate(AFFINE)
        if i
    )
    write_table("together", ["Regions in common", *(f"`{name}`" for name in AFFINE[:-1])], rows)


if __name__ == "__main__":
    for part in (gallery, points, scale, affine, together):
        if part.__name__ in NAMED or not [word for word in sys.argv[1:] if word != "--write"]:
            part()

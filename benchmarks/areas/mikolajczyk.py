"""The comparisons of Mikolajczyk et al. (2005), repeated.

Every method has its classic form, and gives at most 1,000 regions an image. The images are the
Oxford affine sequences. With `--write`, the parts also draw their plots into `docs/images/`.
"""

import numpy as np
from scipy.stats import spearmanr

import covaria
from benchmarks.inputs import data
from benchmarks.pictures import save_figure
from benchmarks.tables import Table
from covaria.benchmark import evaluate, synthetic_sequence
from covaria.descriptors.registry import DESCRIPTORS
from covaria.report.benchmark_plots import plot_by_transformation, plot_recall

POINTS = ["harris", "improved-harris", "foerstner", "cottier", "heitger", "horaud"]
SCALE = ["log", "dog", "harris-laplace", "hessian-laplace"]
AFFINE = ["harris-affine", "hessian-affine", "mser", "ibr", "ebr", "salient"]

# Mikolajczyk's code on graf 1→4 and 1→5.
PUBLISHED = {
    "sift": (292, 163),
    "gloh": (319, 165),
    "pca-sift": (273, 118),
    "cross-correlation": (234, 96),
    "steerable-filters": (175, 76),
    "differential-invariants": (115, 49),
    "complex-filters": (114, 37),
    "gradient-moments": (235, 113),
    "spin": (154, 54),
}
DEFAULTS = {name: name for name in DESCRIPTORS} | {
    "steerable-filters-13": "steerable-filters(length=13)",
    "differential-invariants-8": "differential-invariants(length=8)",
}
ALL = {name: f"classic:{text}" for name, text in DEFAULTS.items()}
CLASSIC = {name: ALL[name] for name in DESCRIPTORS if name not in ("rootsift", "dsp-sift")}
SHORT = ["steerable-filters", "gradient-moments", "complex-filters", "moments"]
SHORT += ["differential-invariants"]
POINTWISE = ["steerable-filters", "differential-invariants", "complex-filters"]
REGIONWISE = ["sift", "gloh", "shape-context"]


def classics(names):
    return {name: "+".join(f"classic:{part}" for part in name.split("+")) for name in names}


def plot(name, results, measure, **where):
    save_figure(plot_by_transformation(results, measure, **where), f"detectors-{name}.png", dpi=90)


def means_table(results, measure, detectors, columns):
    """`columns` has each title's choice of rows."""

    def row(name):
        means = (results.mean(measure, detector=name, **where) for where in columns.values())
        return f"`{name}`", *(f"{mean:.0%}" for mean in means)

    return Table(["Detector", *columns], map(row, detectors))


def points():
    """Point detectors under rotation and perspective.

    The share of points that are found again within two distances, as a mean over all pairs. The
    rotations are synthetic views of graf's first image, and the perspective is graf's and wall's.
    """
    sequences = data.sequences(["graf", "wall"])
    angles = range(15, 181, 15)
    rotation = synthetic_sequence(sequences[0].images[0], "rotation", angles, name="graf, rotation")
    results = evaluate(
        [rotation, *sequences], classics(POINTS), max_features=1000, evaluations=["points"]
    )
    plot("points", results, "point_repeatability")
    columns = {
        f"{title}, {epsilon} px": {"sequence": names, "parameter": epsilon}
        for title, names in [("Rotation", rotation.name), ("Perspective", ["graf", "wall"])]
        for epsilon in (0.5, 1.5)
    }
    yield means_table(results, "point_repeatability_by_distance", POINTS, columns)


def scale():
    """Scale-invariant detectors under zoom and viewpoint.

    Repeatability by the Oxford protocol. Zoom is the mean of boat and bark, and each angle that of
    graf and wall.
    """
    sequences = [data.sequence(name) for name in ("boat", "bark", "graf", "wall")]
    names = [*SCALE, "hessian-affine"]
    options = data.OXFORD_PROTOCOL | {"evaluations": ["regions"]}
    results = evaluate(sequences, classics(names), **options)
    plot("scale", results, "repeatability")
    columns = {"Zoom": {"sequence": ["boat", "bark"]}}
    columns |= {f"{n}°": {"sequence": ["graf", "wall"], "amount": n} for n in range(20, 61, 10)}
    yield means_table(results, "repeatability", names, columns)


def affine():
    """Affine detectors under viewpoint, zoom, blur, light and JPEG.

    Means over the 40 pairs, or over those of a column's kind, by the Oxford protocol. The matching
    score is that of `classic:sift`. The last column counts the regions of the eight first images.
    """
    methods = classics([*AFFINE, "hessian-affine+mser"])
    results = evaluate(data.sequences(), methods, "classic:sift", **data.OXFORD_PROTOCOL)
    plot("affine", results, "repeatability", detector=AFFINE)
    plot("matching", results, "matching_score", detector=AFFINE)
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
            f"`{name}`",
            *(f"{share:.0%}" for share in shares),
            f"{mean('correspondences'):.0f}",
            f"{np.mean(found):,.0f}",
        ]

    header = ["Detector", "Repeatability", "Matching score", "Structured", "Textured", "Viewpoint"]
    header += ["Viewpoint, error < 20%", "Correspondences", "Regions without a budget"]
    yield Table(header, map(row, methods))


def together():
    """The share of regions that two detectors both find in an image, with 40% overlap error."""
    scenes = [covaria.Scene(sequence.images[0]) for sequence in data.sequences()]
    found = {
        name: [covaria.detect(scene, method, max_features=1000) for scene in scenes]
        for name, method in classics(AFFINE).items()
    }

    def shared(first, second):
        pairs = zip(found[first], found[second], strict=True)
        return np.mean([covaria.repeatability(a, b, np.eye(3)).score for a, b in pairs])

    def row(first):
        earlier = AFFINE[: AFFINE.index(first)]
        cells = (f"{shared(first, other):.0%}" if other in earlier else "" for other in AFFINE[:-1])
        return f"`{first}`", *cells

    yield Table(["Regions in common", *(f"`{name}`" for name in AFFINE[:-1])], map(row, AFFINE[1:]))


def run(sequences, descriptors, detector="classic:hessian-affine", **options):
    return evaluate(sequences, detector, descriptors, evaluations=["recall"], **options)


def precisions(results, names, strategy="nearest", **where):
    measure = f"average_precision_{strategy}"
    return np.array([results.mean(measure, descriptor=name, **where) for name in names])


def fourth_images():
    return [data.with_images(sequence, 4) for sequence in data.sequences()]


def plot_curves():
    names = "graf", "boat", "bikes", "wall", "bark", "trees"
    results = run([data.with_images(data.sequence(name), 6) for name in names], CLASSIC)
    figure = plot_recall(results, image=2)
    for axes in figure.axes:
        axes.set_title(axes.get_title().replace("1→2", "1→6"), fontsize=10)
    save_figure(figure, "recall.png", dpi=110)


def descriptors():
    """The descriptors, on the regions of `classic:hessian-affine`.

    - **graf** counts the correct matches among the best 400, under the Oxford protocol, with 2,454
      regions an image: as many as Mikolajczyk's detector finds in the first.
    - **Published** is that count for Mikolajczyk's code with its own detector, so the difference
      comes from the regions as well as from the descriptor. A dash means that no count is known.
    - **AP** is the average precision of nearest-neighbour matches for images 1→4. Options were
      chosen on graf, boat, bikes and leuven; wall, bark, trees and ubc were held out. The last
      column has the default form of both the detector and the descriptor.
    """
    steep = data.with_images(data.sequence("graf"), 4, 5)
    best = run(steep, ALL, protocol="oxford", max_features=data.ORIGINAL_REGIONS)
    classic = run(fourth_images(), ALL)
    held_out = [pair for pair in fourth_images() if pair.name in data.CHECKED_ON]
    default = run(held_out, DEFAULTS, "hessian-affine")
    plot_curves()

    def row(name):
        ours = [f"{row.value:.0f}" for row in best.select("correct_among_best", descriptor=name)]
        theirs = PUBLISHED.get(name, "––")
        means = [
            *precisions(classic, [name], sequence=data.TUNED_ON),
            *precisions(classic, [name], sequence=data.CHECKED_ON),
            *precisions(default, [name]),
        ]
        return f"`{name}`", ours[0], theirs[0], ours[1], theirs[1], *(f"{m:.3f}" for m in means)

    header = ["Descriptor", "graf 1→4", "Published", "graf 1→5", "Published"]
    yield Table([*header, "AP, tuning", "AP, held out", "AP, held out, defaults"], map(row, ALL))


def findings(middle, results):
    """Each claim, what was measured, and whether the claim holds."""
    usual = precisions(results, CLASSIC)
    mean = dict(zip(CLASSIC, usual, strict=True))

    def agreement(others):
        values = {name: spearmanr(usual, other).statistic for name, other in others.items()}
        listed = ", ".join(f"{name} {value:.2f}" for name, value in values.items())
        return f"Rank correlation: {listed}", min(values.values()) >= 0.8

    def ranking(names):
        return " > ".join(f"{n} {mean[n]:.3f}" for n in sorted(names, key=mean.get, reverse=True))

    detectors = ["harris-affine", "hessian-laplace", "dog"]
    others = {
        name: precisions(run(middle, CLASSIC, f"classic:{name}"), CLASSIC) for name in detectors
    }
    yield "The ranking hardly depends on the detector", *agreement(others)
    others = {name: precisions(results, CLASSIC, name) for name in ("threshold", "ratio")}
    yield "Nor on the matching strategy", *agreement(others)
    runs = {error: run(middle, CLASSIC, descriptor_overlap_error=error) for error in (0.2, 0.6)}
    others = {f"{error:.0%}": precisions(each, CLASSIC) for error, each in runs.items()}
    yield "Nor on the overlap error", *agreement(others)
    ends = [max(row.parameter for row in results.select("recall_nearest"))]
    strict, loose = (each.mean("recall_nearest", parameter=ends) for each in runs.values())
    measured = f"Mean recall of all matches: {strict:.2f} at 20%, {loose:.2f} at 60%"
    yield "Recall is higher at small overlap errors", measured, strict > loose
    top = sorted(CLASSIC, key=mean.get, reverse=True)[:3]
    yield "SIFT-based descriptors are the best", ranking(top), set(top[:2]) == {"gloh", "sift"}
    ordered = mean["gloh"] > mean["sift"] > mean["shape-context"]
    yield "GLOH > SIFT > shape context", ranking(REGIONWISE), ordered
    leading = set(sorted(SHORT, key=mean.get)[-2:]) == set(SHORT[:2])
    yield "Gradient moments and steerable filters lead the short ones", ranking(SHORT), leading
    each = np.array([precisions(results, CLASSIC, sequence=one.name) for one in middle])
    spread = dict(zip(CLASSIC, (each - each.mean(axis=1, keepdims=True)).std(axis=0), strict=True))
    own, typical = spread["cross-correlation"], np.median(list(spread.values()))
    measured = f"Deviation of its lead over the mean across scenes: {own:.3f}; median {typical:.3f}"
    yield "Cross-correlation is unstable", measured, own > typical
    regionwise, pointwise = ([mean[name] for name in names] for names in (REGIONWISE, POINTWISE))
    measured = f"Means: histograms {np.mean(regionwise):.3f}, filters {np.mean(pointwise):.3f}"
    yield "Region descriptors beat point-wise ones", measured, np.mean(regionwise) > max(pointwise)


def conclusions():
    """The published findings on descriptors, and whether they hold here.

    They are set against the AP over all eight sequences of the eleven descriptors other than
    `rootsift` and `dsp-sift`. A ranking counts as unchanged if its rank correlation with the usual
    one (Hessian-Affine, nearest neighbours, 50% overlap error) is at least 0.8. Several descriptors
    lie within 0.05 of each other, so small changes reorder them.
    """
    pairs = fourth_images()
    checked = findings(pairs, run(pairs, CLASSIC))
    rows = ((*row, "yes" if holds else "**no**") for *row, holds in checked)
    yield Table(["Published finding", "Measured", "Holds"], rows)


PARTS = [points, scale, affine, together, descriptors, conclusions]

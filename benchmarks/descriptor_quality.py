"""The descriptors on the Oxford set. With --write, it renews docs/descriptors.md."""

from dataclasses import replace

from pages import DOCS, WRITE, publish_table
from timing import data_folder

# isort: split
import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from covaria.benchmark import evaluate, read_sequences
from covaria.descriptors import Reduced
from covaria.descriptors.registry import DESCRIPTORS
from covaria.report.benchmark_plots import plot_recall

PAGE = "descriptors.md"
# Mikolajczyk's code on graf 1→4 and 1→5.
THEIRS = {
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
THEIR_REGIONS = 2454  # what his Hessian-Affine detector finds in graf's first image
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
TUNED_ON = ("graf", "boat", "bikes", "leuven")
CHECKED_ON = ("wall", "bark", "trees", "ubc")


def pairs(sequence, *numbers):
    """The sequence with its first image and those of the given numbers."""
    return replace(
        sequence,
        images=tuple(sequence.images[number - 1] for number in (1, *numbers)),
        homographies=tuple(sequence.homographies[number - 2] for number in numbers),
        amounts=tuple(sequence.amounts[number - 2] for number in numbers),
    )


def run(sequences, descriptors, detector="classic:hessian-affine", **options):
    return evaluate(sequences, detector, descriptors, evaluations=["recall"], **options)


def precisions(results, names, strategy="nearest", **where):
    measure = f"average_precision_{strategy}"
    return np.array([results.mean(measure, descriptor=name, **where) for name in names])


def main_table(graf, results, with_defaults):
    best = run(pairs(graf, 4, 5), ALL, protocol="oxford", max_features=THEIR_REGIONS)
    for name in ALL:
        ours = [f"{row.value:.0f}" for row in best.select("correct_among_best", descriptor=name)]
        theirs = THEIRS.get(name, "––")
        means = [precisions(results, [name], sequence=part)[0] for part in (TUNED_ON, CHECKED_ON)]
        means.append(precisions(with_defaults, [name])[0])
        yield f"`{name}`", ours[0], theirs[0], ours[1], theirs[1], *(f"{m:.3f}" for m in means)


def draw_curves(sequences):
    chosen = {"graf": 6, "boat": 6, "bikes": 6, "wall": 6, "bark": 6, "trees": 6}
    results = run([pairs(sequences[name], number) for name, number in chosen.items()], CLASSIC)
    figure = plot_recall(results, image=2)
    for axes, number in zip(figure.axes, chosen.values(), strict=True):
        axes.set_title(axes.get_title().replace("1→2", f"1→{number}"), fontsize=10)
    path = DOCS / "images" / "recall.png"
    figure.savefig(path, dpi=110)
    picture = Image.open(path).convert("RGB")
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def length_table(middle):
    lengths = (8, 16, 32, 64, 128)
    methods = {f"{name} {n}": Reduced(name, n) for name in ("sift", "gloh") for n in lengths}
    results = run(middle, methods | {"gloh 272": "gloh(projection=None)"}, "hessian-affine")
    for name in ("sift", "gloh"):
        means = precisions(results, [f"{name} {length}" for length in (*lengths, 272)])
        yield f"`{name}`", *("–" if np.isnan(mean) else f"{mean:.3f}" for mean in means)


def conclusions(middle, results):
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


def main():
    sequences = {sequence.name: sequence for sequence in read_sequences(data_folder() / "oxford")}
    middle = [pairs(sequence, 4) for sequence in sequences.values()]
    results = run(middle, ALL)
    header = [
        "Descriptor",
        "graf 1→4",
        "Published",
        "graf 1→5",
        "Published",
        "AP, tuning",
        "AP, held out",
    ]
    header.append("AP, held out, defaults")
    held_out = [sequence for sequence in middle if sequence.name in CHECKED_ON]
    with_defaults = run(held_out, DEFAULTS, "hessian-affine")
    publish_table(PAGE, "quality", header, main_table(sequences["graf"], results, with_defaults))
    header = ["Length", "8", "16", "32", "64", "128", "272"]
    publish_table(PAGE, "lengths", header, length_table(middle))
    rows = ((*row, "yes" if holds else "**no**") for *row, holds in conclusions(middle, results))
    publish_table(PAGE, "conclusions", ["Conclusion", "Measured", "Holds"], rows)
    if WRITE:
        draw_curves(sequences)


if __name__ == "__main__":
    main()

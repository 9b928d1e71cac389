"""Every reader, writer, statistic, report and command, on a small and on a large input.

Takes about three minutes. Name some of the tables to print only those:
python benchmarks/survey.py [images] [features] [protocols] [classes] [reports] [commands]
"""

import timing  # isort: skip

import io
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import commands
import cv2
import numpy as np
import pandas as pd
from PIL import Image

import covaria
from covaria import benchmark, formats, taxonomy
from covaria.benchmark.homographies import map_frames
from covaria.report.benchmark_page import write_benchmark_report
from covaria.taxonomy.findings import findings
from covaria.taxonomy.scoring.costs import as_costs
from covaria.taxonomy.scoring.plots import confusion_figure
from covaria.taxonomy.study.experiment import PAPER_DESCRIPTORS

DATA = timing.data_folder()
GRAF = DATA / "oxford" / "graf"
TURN = np.array([[0.98, -0.1, 20], [0.1, 0.98, -10], [0, 0, 1]])


def image_jobs(folder, pixels):
    width, height = round((pixels * 4 / 3) ** 0.5), round((pixels * 3 / 4) ** 0.5)
    tiled = np.tile(Image.open(GRAF / "img1.png"), (5, 5, 1))[:height, :width]
    picture, turned = Image.fromarray(tiled), Image.Exif()
    turned[0x0112] = 6
    for name, save in {
        "colour.jpg": picture.save,
        "turned.jpg": partial(picture.save, exif=turned),
        "grey.jpg": picture.convert("L").save,
        "colour.png": partial(picture.save, compress_level=1),
        "alpha.png": partial(picture.convert("RGBA").save, compress_level=1),
        "16-bit.png": partial(cv2.imwrite, img=tiled * np.uint16(257)),
        "colour.tif": picture.save,
        "colour.webp": partial(picture.save, method=0),
    }.items():
        save(folder / name)
        yield f"read_image, {name}", partial(covaria.read_image, folder / name)
    yield "read_image, an RGB array", partial(covaria.read_image, tiled)
    regions, rows = covaria.detect(tiled, max_features=1000), np.arange(100).repeat(2)
    yield "draw_regions", partial(covaria.draw_regions, tiled, regions)
    yield "draw_matches", partial(covaria.draw_matches, tiled, regions, tiled, regions, rows)
    yield "synthetic_sequence", partial(benchmark.synthetic_sequence, tiled, "viewpoint")


def scattered_features(count):
    """graf's regions, repeated at random places of an image with room for them."""
    random, side = np.random.default_rng(0), round(13 * count**0.5)
    real = covaria.extract(GRAF / "img1.png")
    real = real[random.integers(len(real), size=count)]
    frames = np.dstack([real.frames[:, :, :2], random.uniform(0, side, (count, 2))])
    noisy = real.descriptors // 2 + random.integers(20, size=(count, 128), dtype=np.uint8)
    return replace(real, frames=frames, descriptors=noisy, image_size=(side, side))


def feature_jobs(folder, count):
    features = scattered_features(count)
    for format in ("npz", "oxford", "oxford2"):
        path = folder / format
        yield f"write_features, {format}", partial(covaria.write_features, path, features, format)
        yield f"read_features, {format}", partial(covaria.read_features, path, format)

    def add(open_store):
        with tempfile.TemporaryDirectory() as out, open_store(Path(out, "new"), GRAF) as store:
            store.add("img1.png", features)

    yield "open_colmap and add", partial(add, formats.open_colmap)
    yield "open_hloc and add", partial(add, formats.open_hloc)
    for kind in ("keypoints", "lafs", "pyhesaff"):
        convert = partial(getattr(formats, f"to_{kind}"), features)
        yield f"to_{kind}", convert
        yield f"from_{kind}", partial(getattr(formats, f"from_{kind}"), convert())


def protocol_jobs(folder, count):
    a = scattered_features(count)
    b = replace(a, frames=map_frames(a.frames, TURN), descriptors=a.descriptors | 3)
    yield "repeatability, with chance", lambda: covaria.repeatability(a, b, TURN).chance
    yield "overlap_error", partial(benchmark.overlap_error, a, b)
    for name in (
        *("point_repeatability", "matching_score", "recall_curves"),
        *("matching_accuracy", "homography_error"),
    ):
        yield name, partial(getattr(benchmark, name), a, b, TURN)
    image = np.random.default_rng(0).random(a.image_size, np.float32)
    yield "information_content", partial(benchmark.information_content, [image], {"a": [a]})


def class_jobs(folder, count):
    random, labels = np.random.default_rng(0), np.arange(count).repeat(10)
    classes = np.array([f"class {label}" for label in range(count)])
    vectors = random.normal(size=(count, 128))[labels] + random.normal(size=(len(labels), 128))
    categories = [f"{label % 3}/{label % 15}" for label in range(count)]
    pd.DataFrame({"class": classes, "category": categories}).to_csv(folder / "categories.csv")
    pd.DataFrame(vectors, pd.Index(classes[labels], name="label")).to_csv(folder / "vectors.csv")
    np.savez(folder / "vectors.npz", vectors=vectors, labels=classes[labels])
    for row, name in enumerate(classes[labels]):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / f"{row}.jpg").touch()
    yield "read_collection", partial(taxonomy.read_collection, folder)
    for name in ("vectors.npz", "vectors.csv"):
        yield f"read_embeddings, {name}", partial(taxonomy.read_embeddings, folder / name)
    yield "read_reference, CSV", partial(covaria.read_reference, folder / "categories.csv")
    measure = partial(covaria.embedding_similarity, vectors, classes[labels])
    yield "embedding_similarity", measure
    similarity = measure(reference=folder / "categories.csv")
    yield "agreement with a reference", lambda: replace(similarity).agreement
    yield "tree, with support", lambda: replace(similarity).tree()
    tree = similarity.tree()
    yield "groups", lambda: replace(tree).groups()
    assert similarity.agreement  # It is kept, so that the rows below do not time it again.
    yield "findings", partial(findings, similarity)
    yield "write_results", partial(covaria.write_results, similarity, folder / "out")
    yield "read_reference, Newick", partial(covaria.read_reference, folder / "out" / "tree.nwk")
    yield "Costs from similarity.csv", partial(as_costs, folder / "out" / "similarity.csv")
    costs, shares = as_costs(similarity), random.dirichlet(np.ones(count), len(labels))
    score = partial(covaria.score_predictions, classes[labels], shares, costs)
    yield "score_predictions", lambda: score().as_dict()
    yield "least_cost_labels", partial(covaria.least_cost_labels, shares, costs)
    yield "confusion plot", lambda: confusion_figure({"model": score()}).savefig(io.BytesIO())


def api_rows(jobs, *sizes):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        both = map(jobs, (Path(one), Path(other)), sizes)
        for (name, small), (_, large) in zip(*both, strict=True):
            (least,) = timing.best_times(small, rounds=2)  # The first loads kernels and libraries.
            (most,) = timing.best_times(large, rounds=1)
            yield name, f"{1000 * least:,.1f}", f"{1000 * most:,.0f}"


def report_jobs(folder, count):
    sequences = [
        benchmark.synthetic_sequence(GRAF / "img1.png", "blur", name=f"{number}", max_size=200)
        for number in range(count)
    ]
    results = benchmark.evaluate(sequences, descriptors="sift")
    yield "Results.write_csv", partial(results.write_csv, folder / "results.csv")
    yield "write_benchmark_report", partial(write_benchmark_report, folder / "page.html", results)
    images = taxonomy.read_collection(DATA / "caltech256").subset(per_class=2)
    study = covaria.descriptor_study(
        images, DATA / "caltech256-reference.csv", PAPER_DESCRIPTORS[:count]
    )
    yield "write_study", lambda: covaria.write_study(replace(study), folder / "study")


def command_rows(folder):
    few, many, oxford = folder / "few", DATA / "caltech101", DATA / "oxford"
    reference = DATA / "caltech101-reference.csv"
    taxonomy.write_demo_collection(few, views=3)
    classes = pd.read_csv(reference)["class"].to_numpy()
    tables = {count: folder / f"{count}.csv" for count in (1000, 1_000_000)}
    for count, path in tables.items():
        answers = np.random.default_rng(0).choice(classes, (count, 2))
        pd.DataFrame(answers, columns=["true", "predicted"]).to_csv(path, index=False)
    small = [many / "accordion" / f"image_000{number}.jpg" for number in (1, 2)]
    large = [oxford / "trees" / f"img{number}.png" for number in (1, 2)]
    commands.covaria("demo")  # Python compiles its bytecode.
    for name, sizes, *inputs in [
        ("demo", "170 images", []),
        ("taxonomy", "51; 1,000 images", [few], [many]),
        ("study", "51; 150 images", [few], [many, "--per-class", 3]),
        ("bench", "7 sequences of 0.08; 8 of 0.6 megapixels", small[:1], [oxford]),
        ("extract", "1 image of 0.08; 48 of 0.6 megapixels", small[:1], [oxford]),
        ("match", "0.08; 0.7 megapixels", small, large),
        ("oxford", "0.08; 0.7 megapixels", small[:1], large[:1]),
        ("score", "1,000; 1,000,000 predictions", *([path] for path in tables.values())),
    ]:
        options = {
            "oxford": ["-hesaff", "-sift", "-o", folder / "regions", "-i"],
            "score": ["--reference", reference],
        }.get(name, ["--workers", 1, "--out", folder / name])
        run, first = partial(commands.python, "-m", "covaria", name, *options), ""
        # These two need little more than the kernels of the command before them.
        if name not in ("taxonomy", "oxford"):
            os.environ["NUMBA_CACHE_DIR"] = str(folder / f"{name} kernels")
            first = f"{run(*inputs[0]).cpu_seconds:.1f}"
        yield name, sizes, first, *[*(warm_seconds(run, words) for words in inputs), ""][:2]


def warm_seconds(run, words):
    """Another input may need further kernels. A run that compiled any is repeated."""
    kernels = Path(os.environ["NUMBA_CACHE_DIR"])
    before, done = set(kernels.rglob("*")), run(*words)
    return f"{(done if set(kernels.rglob('*')) == before else run(*words)).cpu_seconds:.1f}"


TABLES = {
    "images": (image_jobs, "pixels", 60_000, 12_000_000),
    "features": (feature_jobs, "regions", 300, 30_000),
    "protocols": (protocol_jobs, "regions", 300, 10_000),
    "classes": (class_jobs, "classes", 30, 1000),
    "reports": (report_jobs, "sequences or descriptors", 1, 8),
}

if __name__ == "__main__":
    timing.print_machine()
    chosen = sys.argv[1:] or [*TABLES, "commands"]
    for title, (jobs, unit, *sizes) in TABLES.items():
        if title in chosen:
            header = [title.capitalize(), *(f"{size:,} {unit}, ms" for size in sizes)]
            timing.print_table(header, api_rows(jobs, *sizes))
    if "commands" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            header = ["Command", "Small; large input", "First run, s", "Small, s", "Large, s"]
            timing.print_table(header, command_rows(Path(folder)))

"""A survey of everything else.

Readers, writers, statistics, reports and commands, each on a small and on a large input. It has no
peers: it is there to show what is out of proportion.
"""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from imagecodecs import png_encode
from PIL import Image

import covaria
from benchmarks.inputs import data
from benchmarks.inputs.sources import CLASSES, FORMS
from benchmarks.processes import command, program
from benchmarks.settings import sized
from benchmarks.tables import Table
from benchmarks.timing import best_times, timed
from covaria import benchmark, formats, taxonomy
from covaria.benchmark.homographies import map_frames
from covaria.report.benchmark_page import write_benchmark_report
from covaria.sources.examples import by_image
from covaria.taxonomy.findings import findings
from covaria.taxonomy.scoring.costs import as_costs
from covaria.taxonomy.scoring.plots import confusion_figure
from covaria.taxonomy.study.experiment import PAPER_DESCRIPTORS

TURN = np.array([[0.98, -0.1, 20], [0.1, 0.98, -10], [0, 0, 1]])


def graf():
    return data.path("oxford/graf/img1.png")


def image_jobs(folder, pixels):
    width, height = round((pixels * 4 / 3) ** 0.5), round((pixels * 3 / 4) ** 0.5)
    tiled = np.tile(Image.open(graf()), (5, 5, 1))[:height, :width]
    picture, turned = Image.fromarray(tiled), Image.Exif()
    turned[0x0112] = 6
    for name, save in {
        "colour.jpg": picture.save,
        "turned.jpg": partial(picture.save, exif=turned),
        "grey.jpg": picture.convert("L").save,
        "colour.png": partial(picture.save, compress_level=1),
        "alpha.png": partial(picture.convert("RGBA").save, compress_level=1),
        "16-bit.png": lambda path: path.write_bytes(png_encode(tiled * np.uint16(257), level=1)),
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
    real = covaria.extract(graf())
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
        with TemporaryDirectory() as out, open_store(Path(out, "new"), graf().parent) as store:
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


def report_jobs(folder, count):
    sequences = [
        benchmark.synthetic_sequence(graf(), "blur", name=f"{number}", max_size=200)
        for number in range(count)
    ]
    results = benchmark.evaluate(sequences, descriptors="sift")
    yield "Results.write_csv", partial(results.write_csv, folder / "results.csv")
    yield "write_benchmark_report", partial(write_benchmark_report, folder / "page.html", results)
    images = taxonomy.read_collection(data.collection("caltech256")).subset(per_class=2)
    study = covaria.descriptor_study(
        images, data.reference("caltech256"), PAPER_DESCRIPTORS[:count]
    )
    yield "write_study", lambda: covaria.write_study(replace(study), folder / "study")


def at_two_sizes(jobs, unit, small, large):
    """`jobs` takes a folder and a size, and yields titles with their calls."""
    sizes = small, sized(large, small)

    def row(small_job, large_job):
        (least,) = best_times(small_job[1], rounds=2)  # The first loads kernels and libraries.
        (most,) = best_times(large_job[1], rounds=1)
        return small_job[0], f"{1000 * least:,.1f}", f"{1000 * most:,.0f}"

    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        rows = map(row, *map(jobs, (Path(one), Path(other)), sizes))
        yield Table(["Work", *(f"{size:,} {unit}, ms" for size in sizes)], rows)


def images():
    """Reading, drawing and warping images."""
    yield from at_two_sizes(image_jobs, "pixels", 60_000, 12_000_000)


def features():
    """Writing, reading and converting features."""
    yield from at_two_sizes(feature_jobs, "regions", 300, 30_000)


def protocols():
    """The benchmark's measures of one pair."""
    yield from at_two_sizes(protocol_jobs, "regions", 300, 10_000)


def classes():
    """Class statistics and scoring, with ten vectors a class."""
    yield from at_two_sizes(class_jobs, "classes", 30, 1000)


def reports():
    """The reports of `bench` and `study`."""
    yield from at_two_sizes(report_jobs, "sequences or descriptors", 1, 8)


def sources():
    """Listing a data set and fetching all its images, in each form.

    Decoding and describing cost the same for every form, so they are left out.
    """

    def fetch_all(source):
        examples = taxonomy.read_collection(source).examples
        for rows in by_image(examples):
            examples[rows[0]].content()
        return examples

    def microseconds_an_image(write, count):
        with TemporaryDirectory() as folder:
            examples, seconds = timed(fetch_all, write(Path(folder), count))
        assert len(examples) == count
        return f"{seconds / count * 1e6:.0f}"

    def row(form, write):
        microseconds_an_image(write, 2 * CLASSES)  # imports
        return form, *(microseconds_an_image(write, count) for count in counts)

    counts = sized((10_000, 100_000), (200,))
    header = ["Form", *(f"µs an image, of {count:,}" for count in counts)]
    yield Table(header, map(row, FORMS, FORMS.values()))


def command_cases(folder):
    """A command's name, its inputs in words, and its small and its large arguments."""
    some, many, oxford = folder / "some", data.collection("caltech101"), data.path("oxford")
    taxonomy.write_demo_collection(some, views=3)
    names = pd.read_csv(data.reference("caltech101"))["class"].to_numpy()
    tables = {count: folder / f"{count}.csv" for count in (1000, sized(1_000_000, 2000))}
    for count, path in tables.items():
        answers = np.random.default_rng(0).choice(names, (count, 2))
        pd.DataFrame(answers, columns=["true", "predicted"]).to_csv(path, index=False)
    small = data.files("caltech101/accordion/*")[:2]
    large = data.files("oxford/trees/*.png")[:2]
    return [
        ("taxonomy", "51; 1,000 images", [some], [many]),
        ("study", "51; 150 images", [some], [many, "--per-class", 3]),
        ("bench", "7 sequences of 0.08; 8 of 0.6 megapixels", small[:1], [oxford]),
        ("extract", "1 image of 0.08; 48 of 0.6 megapixels", small[:1], [oxford]),
        ("match", "0.08; 0.7 megapixels", small, large),
        ("oxford", "0.08; 0.7 megapixels", small[:1], large[:1]),
        ("score", "1,000; 1,000,000 predictions", *([path] for path in tables.values())),
    ]


def commands():
    """Whole commands with one worker, the better of two runs."""

    def row(folder, name, sizes, small, large):
        options = {
            "oxford": ["-hesaff", "-sift", "-o", folder / "regions", "-i"],
            "score": ["--reference", data.reference("caltech101")],
        }
        run = partial(command, name, "--workers", 1)
        if name in options:
            run = partial(program, "covaria", name, *options[name])
        times = (
            min(run(*words).cpu_seconds for _ in range(sized(2, 1)))
            for words in (small, sized(large, small))
        )
        return f"`{name}`", sizes, *(f"{seconds:.1f}" for seconds in times)

    with TemporaryDirectory() as name:
        rows = (row(Path(name), *case) for case in command_cases(Path(name)))
        yield Table(["Command", "Small; large input", "Small, s", "Large, s"], rows)


PARTS = [images, features, protocols, classes, reports, sources, commands]

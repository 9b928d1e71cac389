"""Class similarity.

How well the three measures of `covaria taxonomy` work, and what they cost.

- `caltech101` is the first 20 images of 50 classes of Caltech-101 (Li, Andreetto, Ranzato and
  Perona), in six model-labelled categories. It is also the 1,000 photographs that are timed.
- `caltech256` is 385 images of 20 classes of Caltech-256 (Griffin, Holub and Perona), in the
  categories of that set's own taxonomy.
- `cifar100` is 20 test images of each class of CIFAR-100 (Krizhevsky), in its 20 superclasses.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import covaria
from benchmarks.inputs import data, views
from benchmarks.processes import command, in_new_process, peak_bytes, program
from benchmarks.settings import baseline, sized, work_folder
from benchmarks.tables import Table
from benchmarks.timing import WALL, StageClock, best_times, timed

MEASURES = "learned", "pooled", "associations"


def quality():
    """How well each measure's class similarities follow the categories.

    The first figure is the share of images that are nearest their own class, with the image left
    out of it. The design of `pooled` was chosen on `caltech101`, and the image size and the tokens
    of `learned` on all three sets, so none is held out. No weight was fitted to them.
    """

    def row(name, measure):
        folder, reference = data.collection(name), data.reference(name)
        result = covaria.class_similarity(folder, measure, reference=reference)
        tree = result.agreement
        figures = [result.nearest_classes.accuracy, result.categories.auc]
        figures += [tree.levels[-1].purity, tree.triplets, tree.mantel]
        return name, measure, *(f"{figure:.3f}" for figure in figures)

    names = sized(["caltech101", "caltech256", "cifar100"], ["caltech101"])
    header = ["Images", "Measure", "Nearest own class", "Category AUC", "Purity", "Triplets"]
    yield Table([*header, "Mantel"], (row(name, one) for name in names for one in MEASURES))


def whole_command(name, *options, workers=1, **variables):
    """One run on the 1,000 photographs, after a small one that compiles and fetches weights."""
    options += "--workers", workers
    command(name, data.sample("caltech101"), *options, **variables)
    return command(name, data.collection("caltech101"), *options, **variables)


def taxonomy(measure, **options):
    return whole_command("taxonomy", "--measure", measure, **options)


def cost_table(runs):
    """Whole programs under their titles, each beside the first."""
    first = next(iter(runs.values())).cpu_seconds
    rows = (
        (
            title,
            f"{run.cpu_seconds:.1f}",
            f"{run.cpu_seconds / first:.1f}×",
            f"{run.megabytes:,.0f}",
        )
        for title, run in runs.items()
    )
    return Table(["1,000 photographs, one core", "Seconds", "Ratio", "Peak memory, MB"], rows)


def script(name):
    return program("benchmarks.peers.class_scripts", name, data.collection("caltech101"))


def learned():
    """The whole command with its default measure, the audit and the report included.

    It runs DINOv2-small at 154 px with 8 bits, in ONNX Runtime. Version 0.1.0, which `--baseline`
    adds, ran the same weights at 224 px in PyTorch.
    """
    runs = {"`--measure learned`": taxonomy("learned")}
    if baseline():
        runs["The same in the older version"] = taxonomy("learned", **baseline())
    yield cost_table(runs)


def pooled():
    """The whole command with `pooled`, against scripts of OpenCV and NumPy.

    The scripts pool in the same way, and make only the matrix: no statistics, audit or report. One
    describes the grid that Covaria does, and the other OpenCV's own, far fewer keypoints.
    """
    yield cost_table(
        {
            "`--measure pooled`": taxonomy("pooled"),
            "OpenCV's SIFT on the same grid": script("dense"),
            "OpenCV's SIFT at its keypoints": script("sparse"),
        }
    )


def associations():
    """The whole command with `associations`, against a script of pyhesaff and NumPy.

    The script makes only the matrix. `covaria study` counts with eight descriptors.
    """
    yield cost_table(
        {
            "`--measure associations`": taxonomy("associations"),
            "pyhesaff and a matrix product": script("associations"),
            "`covaria study`": whole_command("study"),
        }
    )


def load_kernels(folder, measure, workers=1):
    collection = covaria.taxonomy.read_collection(folder)
    some = collection.subset(collection.classes[:4], 8)
    with TemporaryDirectory() as out:
        covaria.write_results(covaria.class_similarity(some, measure, workers=workers), out)


def workers():
    """Two workers against one on the 1,000 photographs, by the wall clock."""
    folder = data.collection("caltech101")

    def row(work, one, two):
        return work, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×"

    def seconds(measure, count):
        job = partial(covaria.class_similarity, folder, measure, workers=count)
        return best_times(job, rounds=1, clock=WALL)[0]

    def rows():
        whole = (taxonomy("learned", workers=count).wall_seconds for count in (1, 2))
        yield row("The whole command, `learned`", *whole)
        for measure in MEASURES:
            load_kernels(folder, measure)
            yield row(f"`class_similarity`, `{measure}`", seconds(measure, 1), seconds(measure, 2))

    yield Table(["Work", "One worker, s", "Two workers, s", "Ratio"], rows())


def write_vectors(folder, classes, images, dimensions=384, classes_a_category=50):
    """Random vectors around classes, which lie around categories."""
    random = np.random.default_rng(0)
    labels, categories = np.arange(images) % classes, np.arange(classes) // classes_a_category
    centres = random.normal(size=(classes, dimensions))
    centres += random.normal(size=centres.shape)[categories]
    vectors = 2 * random.standard_normal((images, dimensions), np.float32)
    vectors += centres.astype(np.float32)[labels]
    np.savez(folder / "vectors.npz", vectors=vectors, labels=labels)
    lines = [f"{label},category {category}\n" for label, category in enumerate(categories)]
    (folder / "reference.csv").write_text("class,category\n" + "".join(lines))


def many():
    """Many classes: the whole command on random vectors of 384 dimensions, with a reference."""

    def row(classes, images):
        with TemporaryDirectory() as name:
            folder = Path(name)
            in_new_process(write_vectors, folder, classes, images)  # keeps this one's peak low
            files = "--embeddings", folder / "vectors.npz", "--reference", folder / "reference.csv"
            run = command("taxonomy", *files, "--workers", 1)
        return f"{classes:,}", f"{images:,}", f"{run.cpu_seconds:.0f}", f"{run.megabytes:,.0f}"

    sizes = sized([(100, 10_000), (100, 100_000), (1_000, 100_000), (5_000, 50_000)], [(60, 300)])
    yield Table(["Classes", "Images", "Seconds", "Peak memory, MB"], (row(*size) for size in sizes))


def one_run(folder, measure, cache):
    """The matrix, the seconds, the stages' clock, and the peak of memory."""
    load_kernels(folder, measure)
    stages = StageClock()
    result, seconds = timed(covaria.class_similarity, folder, measure, progress=stages, cache=cache)
    with TemporaryDirectory() as out:
        covaria.write_results(result, out)
    return result.matrix, seconds, stages, peak_bytes()


def growth():
    """Time and memory at 1,000 to 30,000 images, in a first run and from the cache.

    Each image is its own crop and turn of a Caltech-101 photograph, about 300 pixels a side. There
    are 50 classes at 1,000 images, and 256 above that. Times are of single runs, without start-up
    or the report. The first run fills an empty cache, and the second reads it. Memory is the
    process's peak. The 50 million pairs of `associations` take a quarter of an hour.
    """

    def row(measure, images):
        folder = views.collection(images)
        with TemporaryDirectory(dir=work_folder()) as cache:
            matrix, first, stages, peak = in_new_process(one_run, folder, measure, cache)
            again, second, _, _ = in_new_process(one_run, folder, measure, cache)
            stored = covaria.Cache(cache).usage().size
        assert np.array_equal(matrix, again)
        if measure == "associations":
            pairs = images * (images + 1) / 2
            each = f"{1e6 * stages.seconds('Matching image pairs') / pairs:.1f} µs"
        else:
            each = f"{1e3 * first / images:.2f} ms"
        return (
            *(f"{images:,}", f"{first:.1f} s", each, f"{peak / 1e6:,.0f} MB"),
            *(f"{second:.2f} s, {first / second:.0f}×", f"{stored / 1e6:,.0f} MB"),
        )

    for measure, unit, sizes in [
        ("pooled", "An image", (1000, 10_000, 30_000)),
        ("associations", "A pair", (1000, 10_000)),
    ]:
        header = [f"Images, `{measure}`", "First run", unit, "Memory", "Second run", "Cache"]
        yield Table(header, map(partial(row, measure), sized(sizes, [32])))


def dask():
    """`class_similarity` of 1,000 images on two Dask workers, against two threads.

    By the wall clock, with no cache, best of two. The scheduler and both workers share the cores
    with the caller, on loopback.
    """
    from distributed import LocalCluster

    folder = views.collection(sized(1000, 32))

    def row(measure, cluster):
        jobs = []
        for where in cluster, 2:
            load_kernels(folder, measure, where)
            jobs.append(partial(covaria.class_similarity, folder, measure, workers=where))
        remote, threads = best_times(*jobs, rounds=2, clock=WALL)
        return f"`{measure}`", f"{remote:.1f} s", f"{threads:.1f} s", f"{threads / remote:.0%}"

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as local,
        covaria.connect(local.scheduler_address) as cluster,
    ):
        rows = (row(measure, cluster) for measure in ("pooled", "associations"))
        yield Table(["Measure", "Two Dask workers", "Two threads", "Speed on Dask"], rows)


PARTS = [quality, learned, pooled, associations, workers, many, growth, dask]

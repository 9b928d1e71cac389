"""Time and memory at 1,000 to 30,000 images, on 40 megapixels, from the cache, and on Dask.

    python benchmarks/scale.py WORK [pooled] [photograph] [dask] [associations]

WORK keeps the generated images, about 1 GB. `associations` matches 50 million pairs, which takes
half an hour; the other parts take a few minutes each. Only `dask` is timed by the wall clock.
"""

import timing  # isort: skip

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import views

import covaria

DESCRIBING, MATCHING = "Describing images", "Matching image pairs"


def in_new_process(function, *arguments):
    """The figures that a function of this file returns, and its process's peak memory."""
    call = json.dumps([function.__name__, *arguments], default=str)
    return json.loads(subprocess.check_output([sys.executable, __file__, "--call", call]))


def peak_bytes():
    # Not getrusage, which starts from the peak of the parent process.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def warm(folder, measure, workers=1):
    """Load the kernels, which would otherwise flatter the ratios to the smallest collection."""
    collection = covaria.taxonomy.read_collection(folder)
    few = collection.subset(collection.classes[:4], 8)
    with tempfile.TemporaryDirectory() as out:
        covaria.write_results(covaria.class_similarity(few, measure, workers=workers), out)


def one_run(folder, measure, cache):
    """The processor seconds of `covaria taxonomy`'s stages, on one thread."""
    warm(folder, measure)
    begun, seconds = {}, {}

    def clock(stage, done, total):
        seconds[stage] = time.process_time() - begun.setdefault(stage, time.process_time())

    start = time.process_time()
    result = covaria.class_similarity(folder, measure, progress=clock, cache=cache)
    middle = time.process_time()
    with tempfile.TemporaryDirectory() as out:
        covaria.write_results(result, out)
        table = Path(out, "similarity.csv").read_text()
    seconds |= {"all": middle - start, "report": time.process_time() - middle}
    return seconds | {"table": table, "images": len(result.collection.paths), "peak": peak_bytes()}


def first_and_second_runs(work, measure, sizes):
    for images in sizes:
        folder = views.collection(work, images)
        with tempfile.TemporaryDirectory(dir=work) as cache:
            first, second = (in_new_process(one_run, folder, measure, cache) for _ in range(2))
            assert first["table"] == second["table"]
            yield first, second, covaria.Cache(cache).usage().size


def growth(work, measure, sizes, unit, each):
    def rows():
        smallest = None
        for first, second, stored in first_and_second_runs(work, measure, sizes):
            smallest = smallest or each(first)
            yield (
                f"{first['images']:,}",
                f"{first[DESCRIBING]:.1f} s",
                f"{first['all']:.1f} s",
                f"{first['report']:.1f} s",
                f"{each(first):.2f}",
                f"{each(first) / smallest:.2f}×",
                f"{max(first['peak'], second['peak']) / 1e6:,.0f} MB",
                f"{second['all']:.2f} s, {first['all'] / second['all']:.1f}×",
                f"{stored / 1e6:,.0f} MB",
            )

    header = ["Describing", "First run", "Report", unit, "Growth", "Memory", "Second run", "Cache"]
    timing.print_table([f"Images, {measure}", *header], rows())


def pooled(work):
    def each(run):
        return 1e3 * run["all"] / run["images"]

    growth(work, "pooled", (1000, 10_000, 30_000), "ms an image", each)


def associations(work):
    def each(run):
        return 1e6 * run[MATCHING] / (run["images"] * (run["images"] + 1) / 2)

    growth(work, "associations", (1000, 10_000), "µs a pair", each)


def one_image(path, rounds):
    graf = timing.data_folder() / "oxford" / "graf" / "img1.png"
    covaria.extract(graf)
    width, height = (found := covaria.extract(path)).image_size
    peak, regions, pixels = peak_bytes(), len(found), width * height
    (seconds,) = timing.best_times(lambda: covaria.extract(path), rounds=rounds)
    return {"pixels": pixels, "regions": regions, "each": seconds / pixels, "peak": peak}


def photograph(work):
    graf = in_new_process(one_image, timing.data_folder() / "oxford" / "graf" / "img1.png", 10)
    large = in_new_process(one_image, views.photograph(work), 2)
    added = (large["peak"] - graf["peak"]) / (large["pixels"] - graf["pixels"])
    sizes = f"{added:.1f}; {large['peak'] / large['pixels']:.1f} with the interpreter"
    rows = [
        [
            name,
            f"{run['pixels'] / 1e6:.1f}",
            f"{run['regions']:,}",
            f"{run['each'] * 1e9:.0f}",
            f"{run['each'] / graf['each']:.2f}×",
            memory,
        ]
        for name, run, memory in (("graf", graf, ""), ("Tiled photographs", large, sizes))
    ]
    header = ["Image", "Megapixels", "Regions", "ns a pixel", "Growth", "Bytes a pixel"]
    timing.print_table(header, rows)


def dask(work):
    from distributed import LocalCluster

    folder = views.collection(work, 1000)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}

    def rows(cluster):
        for measure in ("pooled", "associations"):
            for workers in (2, cluster):
                warm(folder, measure, workers)
            threads, remote = timing.best_times(
                *(
                    lambda m=measure, w=workers: covaria.class_similarity(folder, m, workers=w)
                    for workers in (2, cluster)
                ),
                rounds=2,
                clock=time.perf_counter,
            )
            yield measure, f"{remote:.1f} s", f"{threads:.1f} s", f"{threads / remote:.0%}"

    with (
        LocalCluster(n_workers=2, **options) as local,
        covaria.connect(local.scheduler_address) as cluster,
    ):
        header = ["Measure", "Two Dask workers", "Two threads", "Speed"]
        timing.print_table(header, rows(cluster))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--call":
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps(globals()[name](*arguments)))
    else:
        timing.print_machine()
        parts = {part.__name__: part for part in (pooled, photograph, dask, associations)}
        for name in sys.argv[2:] or ["pooled", "photograph", "dask"]:
            parts[name](Path(sys.argv[1]))

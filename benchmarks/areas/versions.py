"""This version against an older one.

Both run in turns in one run, each in a process and with a kernel cache of its own. `--baseline`
names the older version's `src` folder. A ratio is its time over this version's.
"""

# This module is loaded under both versions, so it uses only Covaria's public names.
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

import covaria
from benchmarks.inputs import data, views
from benchmarks.processes import command, in_new_process, new_process
from benchmarks.settings import BenchmarkError, baseline, few, sized
from benchmarks.tables import Table
from benchmarks.timing import WALL, timed


def both_versions():
    """The environment variables of the older version, and of this one."""
    if baseline() is None:
        raise BenchmarkError("Name the src folder of an older Covaria with --baseline.")
    return baseline(), {}


def version():
    return covaria.__version__


def header(unit):
    older = in_new_process(version, **both_versions()[0])
    return ["Work", f"{older}, {unit}", f"{version()}, {unit}", "Ratio"]


def row(work, older, newer, spec):
    return work, format(older, spec), format(newer, spec), f"{older / newer:.2f}×"


def least_of_turns(jobs, rounds):
    """The least figure that each job returns."""
    turns = [[job() for job in jobs] for _ in range(sized(rounds, 1))]
    return [min(figures) for figures in zip(*turns, strict=True)]


def extracting(files, options, decoded=False):
    """Processor milliseconds an image."""
    images = [covaria.read_image(file) for file in files] if decoded else files
    _, seconds = timed(lambda: [covaria.extract(image, **options) for image in images])
    return 1e3 * seconds / len(files)


def extracting_on_threads(files, options, workers):
    """Milliseconds an image by the wall clock."""
    with ThreadPoolExecutor(workers) as threads:
        start = WALL()
        list(threads.map(partial(covaria.extract, **options), files))
        return 1e3 * (WALL() - start) / len(files)


def speed():
    """`extract` on one core, and on two for small images.

    The 1.5-megapixel images are six of the castle scene, and the small ones are 200 of Caltech-101.
    The 12-megapixel JPEG is tiled with the Oxford photographs. The rows that name workers are timed
    by the wall clock, with as many threads calling `extract`.
    """
    castle = few(data.files("scenes/castle/*.jpg")[:18:3], 1)
    small, small_options = few(data.files("caltech101/*/*.jpg")[::5]), {"max_features": 150}
    jobs = {
        f"1.5 megapixels, {budget:,} regions, from {source}": partial(
            extracting, castle, {"max_features": budget}, decoded=source == "memory"
        )
        for budget in (2048, 8192)
        for source in ("memory", "a JPEG")
    }
    large = [views.tiled_jpeg(4000, 3000)]
    for budget, title in (2048, "2,048 regions"), (None, "no budget"):
        jobs[f"A 12-megapixel JPEG with `max_size=1600`, {title}"] = partial(
            extracting, large, {"max_size": sized(1600, 200), "max_features": budget}
        )
    for workers, title in (1, "one worker"), (2, "two workers"):
        jobs[f"Small JPEGs, 150 regions, {title}"] = partial(
            extracting_on_threads, small, small_options, workers
        )

    older, newer = both_versions()
    with new_process(**older) as old, new_process(**newer) as new:

        def result(process, job):
            return process.submit(job).result()

        times = {
            work: least_of_turns([partial(result, process, job) for process in (old, new)], 6)
            for work, job in jobs.items()
        }
    yield Table(header("ms"), (row(work, *both, ".2f") for work, both in times.items()))
    *_, one, two = times.values()
    gains = (f"{alone / shared:.2f}×" for alone, shared in zip(one, two, strict=True))
    yield Table(["Small JPEGs", "Older", "This version"], [("Two workers against one", *gains)])


def small_pair(folder):
    """The arguments of `covaria match` for two views of graf, at half their size."""
    pair = [Path(folder, name) for name in ("a.jpg", "b.jpg")]
    for number, file in enumerate(pair, 1):
        Image.open(data.path(f"oxford/graf/img{number}.png")).reduce(2).save(file, quality=90)
    return "match", *pair


def starts():
    """The first and later runs of a command, by the wall clock.

    The images are two views of graf at 400 × 320 pixels. A first run starts with an empty kernel
    cache, and is timed once. Later runs are the best of five. Both have Python's bytecode. Since
    0.1.0, `match` also refines and writes a warped image, and `demo` audits its images.
    """

    def later_run(words, variables):
        return command(*words, one_core=True, **variables).wall_seconds

    def first_run(words, variables, one_core):
        with tempfile.TemporaryDirectory() as empty:
            variables = variables | {"NUMBA_CACHE_DIR": empty}
            return command(*words, one_core=one_core, **variables).wall_seconds

    def rows(matching):
        commands = matching, ("extract", matching[1])
        for words in commands:
            jobs = [partial(later_run, words, variables) for variables in both_versions()]
            least_of_turns(jobs, 1)  # compiles
            yield row(f"A later `covaria {words[0]}`, one core", *least_of_turns(jobs, 5), ".2f")
        cores = {True: "one core", False: f"{len(os.sched_getaffinity(0))} cores"}
        for words in few([*commands, ("demo",)], 1):
            for one_core, title in few(cores.items(), 1):
                seconds = (first_run(words, variables, one_core) for variables in both_versions())
                yield row(f"A first `covaria {words[0]}`, {title}", *seconds, ".1f")

    with tempfile.TemporaryDirectory() as folder:
        yield Table(header("s"), rows(small_pair(folder)))


PARTS = [speed, starts]

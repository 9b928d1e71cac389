"""Time and memory of `covaria taxonomy` with its default measure, on 1,000 photographs.

    python benchmarks/learned.py [OLD_SOURCE] [--write]

Takes a minute. OLD_SOURCE is the src folder of the first release, which ran the same weights in
PyTorch at 224 pixels. Timing that too takes three minutes more.
"""

import timing  # isort: skip

import os
import time

import commands
from pages import NAMED, publish_table

import covaria


def describing_seconds(workers):
    """By the wall clock, without the start of the program."""
    times = []

    def clock(stage, done, total):
        if stage == "Describing images":
            times.append(time.perf_counter())

    folder = timing.data_folder() / "caltech101"
    covaria.class_similarity(folder, "learned", workers=workers, progress=clock)
    return times[-1] - times[0]


def row(title, run):
    return title, f"{run.seconds:.1f} s", f"{run.megabytes:.0f} MB"


def rows():
    commands.covaria("demo", "--measure", "learned")  # fetches the weights, and compiles
    for workers, title in (1, "one worker"), (2, "two workers"):
        yield row(f"The whole command, {title}", commands.taxonomy("learned", workers))
    for source in NAMED:
        environment = os.environ | {"PYTHONPATH": source}
        commands.covaria("demo", environment=environment)
        arguments = timing.data_folder() / "caltech101", "--measure", "learned", "--workers", 1
        old = commands.covaria("taxonomy", *arguments, environment=environment)
        yield row("The same weights in PyTorch at 224 px, one worker", old)
    for workers, title in (1, "one worker"), (2, "two workers"):
        yield f"Describing the images alone, {title}", f"{describing_seconds(workers):.1f} s", ""


if __name__ == "__main__":
    timing.print_machine()
    publish_table("class-similarity.md", "speed", ["Work", "Time", "Peak memory"], rows())

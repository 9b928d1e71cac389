"""Time and memory of `covaria taxonomy` with its default measure, on 1,000 photographs.

    python benchmarks/learned.py [OLD_SOURCE] [--write]

Takes 90 seconds. OLD_SOURCE is the src folder of the first release, which ran the same weights in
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
    return title, f"{run.cpu_seconds:.1f} s", f"{run.megabytes:.0f} MB"


def one_core_rows():
    yield row("8 bits in ONNX Runtime, 154 px", commands.taxonomy("learned", 1))
    for source in NAMED:
        environment = os.environ | {"PYTHONPATH": source}
        commands.covaria("demo", environment=environment)
        arguments = timing.data_folder() / "caltech101", "--measure", "learned", "--workers", 1
        old = commands.covaria("taxonomy", *arguments, environment=environment)
        yield row("The same weights in PyTorch, 224 px", old)


def worker_rows():
    whole = [commands.taxonomy("learned", workers).seconds for workers in (1, 2)]
    describing = [describing_seconds(workers) for workers in (1, 2)]
    for work, (one, two) in {"The whole command": whole, "Describing": describing}.items():
        yield work, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×"


if __name__ == "__main__":
    timing.print_machine()
    commands.covaria("demo", "--measure", "learned")  # fetches the weights, and compiles
    header = ["1,000 photographs, one core", "The whole command", "Peak memory"]
    publish_table("class-similarity.md", "speed", header, one_core_rows())
    timing.print_table(["Wall time", "One worker", "Two workers", "Ratio"], worker_rows())

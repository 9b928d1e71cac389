"""Processor time a pair of `extract --match`, into COLMAP's database and into hloc's files.

Run: python benchmarks/stores.py
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import timing

import covaria


def milliseconds_a_pair(images, out, regions):
    marks = []

    def progress(stage, done, total):
        if stage.startswith("Describing"):
            marks[:] = [time.process_time()]

    extraction = covaria.Extraction(max_features=regions)
    done = covaria.extract_files(
        images, out, extraction=extraction, pairing=covaria.Pairing(), progress=progress
    )
    return (time.process_time() - marks[0]) / len(done.matches) * 1e3


def main():
    data = timing.data_folder()
    small = sorted(data.glob("caltech101/*/image_000[12].jpg"))[:100]
    large = sorted(data.glob("oxford/wall/img*.png"))
    print("Images | Regions an image | COLMAP, ms a pair | hloc, ms a pair")
    with TemporaryDirectory() as folder:
        milliseconds_a_pair(small[:3], Path(folder, "warm.db"), 100)
        milliseconds_a_pair(small[:3], Path(folder, "warm.h5"), 100)
        for images, regions in [(small, 100), (large, 8192)]:
            times = (
                milliseconds_a_pair(images, Path(folder, f"{regions}{suffix}"), regions)
                for suffix in (".db", ".h5")
            )
            print(len(images), regions, *(f"{value:.2f}" for value in times), sep=" | ")


if __name__ == "__main__":
    main()

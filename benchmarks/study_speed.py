"""The eight-descriptor study of 1,000 images against one taxonomy run, as whole commands."""

import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from timing import data_folder, print_machine, print_table


def seconds(command, collection, *options):
    data = data_folder()
    arguments = [command, data / collection, "--reference", data / f"{collection}-reference.csv"]
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        line = [sys.executable, "-m", "covaria", *arguments, "--out", out, *options]
        subprocess.run(line, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    print_machine()
    associations = "--measure", "associations"
    # These compile whatever is not yet in the cache.
    seconds("study", "caltech256", "--per-class", "2")
    seconds("taxonomy", "caltech256", *associations, "--max-features", "10")
    taxonomy, study = (
        seconds("taxonomy", "caltech101", *associations),
        seconds("study", "caltech101"),
    )
    row = f"{study:.1f}", f"{taxonomy:.1f}", f"{study / taxonomy:.1f}"
    print_table(["Study on all cores, s", "Taxonomy by associations, s", "Ratio"], [row])


if __name__ == "__main__":
    main()

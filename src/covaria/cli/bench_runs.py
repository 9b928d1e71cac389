"""The two kinds of run of `covaria bench`. The command imports this once its options are read."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.figure import Figure

from covaria import benchmark
from covaria.benchmark.pairs.reading import pair_set_folders
from covaria.benchmark.sequences import homography_numbers, sequence_folders
from covaria.benchmark.synthetic import TRANSFORMATIONS
from covaria.cli.options import working_on
from covaria.cli.terminal import console, print_table, progress_bars
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import CovariaError, require
from covaria.files.pictures import save_figure
from covaria.files.writing import result_folder
from covaria.report import benchmark_page, benchmark_tables
from covaria.report.pairs import page as pair_page
from covaria.report.pairs import tables as pair_tables

FIGURE_FORMATS = ("pdf", "svg")

_FIGURES = (*benchmark_page.FIGURES, *pair_page.FIGURES)
# Each kind of run also clears what the other has left in the folder.
_RESULT_FILES = (
    "results.csv",
    "intervals.csv",
    "report.html",
    *(f"{name}.{suffix}" for name in _FIGURES for suffix in FIGURE_FORMATS),
)


@dataclass(frozen=True)
class Job:
    """The options that both kinds of run take."""

    out: Path
    detectors: list[Any]
    descriptors: list[str] | None
    max_features: int | None
    figure_format: str | None
    workers: int
    scheduler: str | None
    cache: bool

    def drafts(self) -> AbstractContextManager[Path]:
        """Return the context of the results' draft folder."""
        return result_folder(self.out, "bench", _RESULT_FILES)

    @contextmanager
    def running(self) -> Iterator[dict[str, Any]]:
        """Yield the arguments that `evaluate` and `evaluate_pairs` share."""
        with working_on(self.scheduler, self.workers) as pool, progress_bars() as progress:
            yield {
                "max_features": self.max_features,
                "workers": pool,
                "cache": self.cache,
                "progress": progress,
            }

    def save_figures(self, drafts: Path, figures: dict[str, Figure]) -> None:
        """Save each figure as a file, if that was asked for."""
        for name, figure in figures.items() if self.figure_format else ():
            save_figure(figure, drafts / f"{name}.{self.figure_format}")

    def print_ending(self, *lines: str) -> None:
        """Print the lines below the tables."""
        for line in (*lines, f"Report: {self.out / 'report.html'}"):
            console().print(line, soft_wrap=True)


def are_pair_sets(datasets: list[Path], rendered: bool) -> bool:
    """Return whether the arguments are scenes or hard pairs, and not planes. They cannot mix."""
    require(datasets or rendered, "give a data set or a photograph, or --rendered")
    of_pairs = ["--rendered"] if rendered else []
    of_planes = []
    for path in datasets:
        require(path.exists(), f"{path} is missing")
        require(
            path.is_dir() or path.suffix.lower() not in (".json", ".txt", ".bin"),
            f"give the folder {path.parent}, not its {path.name}",
        )
        has_pairs = path.is_dir() and any(pair_set_folders(path))
        planes = sequence_folders(path) if path.is_dir() else [path]
        # A scene's images may be called 1.jpg, 2.jpg, … too.
        has_planes = any(map(homography_numbers, planes)) if has_pairs else bool(planes)
        require(
            has_pairs or has_planes,
            f"{path} holds no sequence (img1, img2, H1to2p, … or 1, 2, H_1_2, …), "
            "no cameras.json, no COLMAP model and no pairs.json",
        )
        of_pairs += [str(path)] * has_pairs
        of_planes += [str(path)] * has_planes
    if of_pairs and of_planes:
        raise CovariaError(
            f"planes (in {of_planes[0]}) and scenes or hard pairs (in {of_pairs[0]}) "
            "have different measures; score them in two runs"
        )
    return bool(of_pairs)


def run_on_planes(
    job: Job, datasets: list[Path], transformations: list[str] | None, settings: dict[str, Any]
) -> None:
    """Score sequences. `settings` are further arguments of `evaluate`."""
    require(
        not transformations or not all(path.is_dir() for path in datasets),
        "--transformation makes sequences from a photograph, and only folders were given",
    )
    sequences = []
    for path in datasets:
        if path.is_dir():
            sequences += benchmark.read_sequences(path)
        else:
            kinds = transformations or TRANSFORMATIONS
            sequences += [benchmark.synthetic_sequence(path, kind) for kind in kinds]
    detectors = job.detectors or [DEFAULT_DETECTOR]
    descriptors = ["sift"] if job.descriptors is None else job.descriptors

    with job.drafts() as drafts:
        with job.running() as shared:
            results = benchmark.evaluate(sequences, detectors, descriptors, **settings, **shared)
        results.write_csv(drafts / "results.csv")
        figures = benchmark_page.benchmark_figures(results)
        benchmark_page.write_benchmark_report(drafts / "report.html", results, figures)
        job.save_figures(drafts, figures)

    for table in benchmark_tables.summary_tables(results):
        print_table(table.header, table.rows, table.labels)
        print()
    legend = "Means over all pairs, with chance in brackets. The report explains each column."
    job.print_ending(*results.notes, legend)


def run_on_pairs(
    job: Job, datasets: list[Path], matchers: list[str], images: Path | None, rendered: bool
) -> None:
    """Score scenes and hard pairs."""
    require(
        not (rendered and job.scheduler),
        "a cluster cannot see the --rendered scene; write it with benchmark.rendered_scene(FOLDER)",
    )
    sets = [one for path in datasets for one in benchmark.read_pair_sets(path, images=images)]
    with job.drafts() as drafts, TemporaryDirectory() as scratch:
        if rendered:
            sets.append(benchmark.rendered_scene(Path(scratch, "rendered")))
        with job.running() as shared:
            results = benchmark.evaluate_pairs(
                sets, matchers, detectors=job.detectors, descriptors=job.descriptors or (), **shared
            )
        results.write_csv(drafts / "results.csv")
        results.write_summary(drafts / "intervals.csv")
        figures = pair_page.pair_figures(results)
        pair_page.write_pair_report(drafts / "report.html", results, figures)
        job.save_figures(drafts, figures)

    title = None
    for table in pair_tables.summary_tables(results, narrow=True):
        if table.title != title:
            console().print(title := table.title, soft_wrap=True)
        print_table(table.header, table.rows, table.labels)
        print()
    legend = "Below each figure is its 95% interval. The report explains each column."
    job.print_ending(*results.notes, legend)

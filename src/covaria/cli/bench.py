"""covaria bench."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covaria.cli.options import (
    ALL_CORES,
    MAX_FEATURES_HELP,
    OutFolder,
    Scheduler,
    UseCache,
    Workers,
)
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import look_up, require


def _option(metavar: str, default: str | bool, help: str) -> Any:
    return typer.Option(metavar=metavar, show_default=default, help=help)


def _several(default: str, help: str) -> Any:
    return _option("NAME", default, f"{help} May be repeated.")


def run(
    out: OutFolder,
    datasets: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="DATASET",
            help="Planes: an Oxford or HPatches folder, or a photograph to make sequences from. "
            "Scenes: a folder with cameras.json or a COLMAP model. "
            "Hard pairs: a folder with pairs.json.",
        ),
    ] = None,
    detector: Annotated[
        list[str] | None,
        _several(
            f"planes: {DEFAULT_DETECTOR}",
            "Such as mser, opencv:SIFT, files:.hesaff, or your own FILE.py:FUNCTION.",
        ),
    ] = None,
    descriptor: Annotated[
        list[str] | None,
        _several(
            f"planes: sift; otherwise the detector's own, or {DEFAULT_DESCRIPTOR}",
            "Such as rootsift, opencv:ORB, your own FILE.py:FUNCTION, or none.",
        ),
    ] = None,
    max_features: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            show_default="planes: 1000, or 0 under oxford; otherwise 8192",
            help=f"{MAX_FEATURES_HELP} 0 keeps all.",
        ),
    ] = None,
    matcher: Annotated[
        list[str] | None,
        _several(
            "match_images, if no detector is named",
            "On scenes and hard pairs, a whole matcher: match_images, "
            "'match_images(effort=quick)', FILE.py:NAME, colmap:DATABASE or hloc:FEATURES,MATCHES.",
        ),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A scene's images, if they lie elsewhere."),
    ] = None,
    rendered: Annotated[
        bool,
        typer.Option("--rendered", help="Score a built-in scene with exact cameras."),
    ] = False,
    protocol: Annotated[
        str | None,
        _option(
            "NAME",
            "default",
            "On planes: default to compare methods, or oxford to compare with papers.",
        ),
    ] = None,
    overlap_error: Annotated[
        float | None,
        _option("FRACTION", "0.4", "Regions repeat if 1 − intersection / union is below this."),
    ] = None,
    descriptor_overlap_error: Annotated[
        float | None, _option("FRACTION", "0.5", "The same limit for recall and precision.")
    ] = None,
    only: Annotated[
        list[str] | None,
        _several("all", "On planes: regions, points, information, matching, recall or hpatches."),
    ] = None,
    transformation: Annotated[
        list[str] | None,
        _several("all", "For a photograph: viewpoint, zoom, rotation, blur, jpeg, light or noise."),
    ] = None,
    magnification: Annotated[
        float,
        typer.Option(metavar="K", help="For files:SUFFIX: their regions are enlarged K times."),
    ] = 1.0,
    ranked: Annotated[
        bool, typer.Option("--ranked", help="For files:SUFFIX: the strongest regions come first.")
    ] = False,
    figures: Annotated[
        str | None, typer.Option(metavar="pdf|svg", help="Also save each figure as a file.")
    ] = None,
    workers: Workers = ALL_CORES,
    scheduler: Scheduler = None,
    cache: UseCache = True,
) -> None:
    """Benchmark detectors, descriptors and matchers.

    Planes are scored by repeatability and matching, and 3D scenes by camera pose. With no data
    set, give any photograph, or --rendered. Writes report.html and results.csv.
    """
    from covaria.cli import bench_runs

    if figures is not None:
        look_up("figure format", figures, dict.fromkeys(bench_runs.FIGURE_FORMATS))
    job = bench_runs.Job(
        out=out,
        detectors=[_with_file_options(name, magnification, ranked) for name in detector or []],
        descriptors=[name for name in descriptor if name != "none"] if descriptor else None,
        max_features=max_features,
        figure_format=figures,
        workers=workers,
        scheduler=scheduler,
        cache=cache,
    )
    settings = _given(
        protocol=protocol,
        overlap_error=overlap_error,
        descriptor_overlap_error=descriptor_overlap_error,
    )
    if bench_runs.are_pair_sets(datasets or [], rendered):
        _refuse(settings | _given(only=only, transformation=transformation), "planes")
        bench_runs.run_on_pairs(job, datasets or [], matcher or [], images, rendered)
    else:
        _refuse(_given(matcher=matcher, images=images), "scenes and hard pairs")
        settings |= _given(evaluations=only)
        bench_runs.run_on_planes(job, datasets or [], transformation, settings)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def _refuse(options: dict[str, Any], kind: str) -> None:
    flags = ", ".join(f"--{name.replace('_', '-')}" for name in options)
    require(not options, f"{flags} can be used only on {kind}")


def _with_file_options(name: str, magnification: float, ranked: bool) -> object:
    """--magnification and --ranked hold for all region files that state no options themselves."""
    from dataclasses import replace

    from covaria.extraction.resolver import outside_method

    if not name.startswith("files:") or "(" in name:
        return name
    return replace(outside_method(name), magnification=magnification, ranked=ranked)

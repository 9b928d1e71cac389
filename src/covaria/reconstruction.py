"""From photographs or a video to a 3D model, in a folder that other tools read."""

import os
from collections import Counter
from pathlib import Path

import numpy as np

from covaria.batch.export import extract_files
from covaria.batch.models.causes import likely_causes
from covaria.batch.models.mapping import MAPPERS, load_pycolmap, map_database
from covaria.batch.models.result import Reconstruction
from covaria.batch.models.writing import write_model, write_ply
from covaria.batch.pairs import Pairing
from covaria.batch.resuming import resumable
from covaria.batch.scenes.selection import place_on_earth
from covaria.errors import CovariaError, look_up, require
from covaria.extraction.options import Extraction
from covaria.files.drafts import draft_folder
from covaria.files.folders import is_image
from covaria.files.names import as_unicode
from covaria.files.record import read_record
from covaria.files.replacing import exists
from covaria.files.writing import PathLike, check_result_folder, result_folder
from covaria.formats.intrinsics import IntrinsicsLike, read_calibration
from covaria.report.reconstruction import write_report
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.limits import usable_cores
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers, thread_count
from covaria.sources.listing import LIST_SUFFIXES, Sources, find_sources
from covaria.sources.video import write_frames

_COMMAND = "reconstruct"
_DATABASE, _POINTS, _REPORT = "database.db", "points.ply", "report.html"
_FIRST_MODEL = [f"sparse/0/{table}.bin" for table in ("cameras", "images", "points3D")]

_DEFAULT_EXTRACTION = Extraction(max_size=3200)  # COLMAP's limit
_MOST_FOR_ALL_PAIRS = 50  # images
_LEAST_PLACED_SHARE = 0.8  # of the images must have a GPS position, for that selection
_LEAST_SPREAD = 20.0  # metres. Nearer together, a receiver's error hides who is whose neighbour.


def reconstruct(
    source: PathLike,
    out: PathLike,
    *,
    select: str | None = None,
    intrinsics: IntrinsicsLike | None = None,
    single_camera: bool = False,
    mapper: str = "incremental",
    extraction: Extraction | None = None,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> Reconstruction:
    """Find the cameras and 3D points of a scene, as `covaria reconstruct` does. It needs pycolmap.

    Args:
        source: A folder of photographs, a .txt file with one path a line, or a video.
        out: The folder for database.db, the models in sparse/, their undistorted images in
            images/, points.ply and report.html.
        select: As for `Pairing`. By default "all" for up to 50 images, "sequence" for a video,
            "gps" where the images have positions, and otherwise "similar".
        intrinsics: fx, fy, cx, cy, perhaps followed by OpenCV's distortion, or a 3 × 3 K, for the
            pictures as a viewer shows them. A dictionary may give each image's by its name, and a
            file may hold any of these. They are not refined.
        single_camera: Images of one size share a camera, as a video's frames always do.
        mapper: pycolmap's "incremental" or "global" one.
        extraction: The methods. By default 8,192 regions, on copies of at most 3,200 pixels.
        workers, progress, cache: As for `extract_files`. Mapping runs on this machine.

    Returns:
        The models, and why each other image was left out. If there is no model, it raises an
        error that gives the likely cause, and writes nothing.

    Example:
        >>> import covaria
        >>> scene = covaria.benchmark.rendered_scene("photos", views=3, sweep=36)
        >>> few = covaria.Extraction(max_features=500)
        >>> covaria.reconstruct("photos", "result", extraction=few).models[0].names
        ['view0.png', 'view1.png', 'view2.png']
    """
    source, out, extraction = Path(source), Path(out), extraction or _DEFAULT_EXTRACTION
    Pairing(select=select or "all")
    look_up("mapper", mapper, dict.fromkeys(MAPPERS))
    calibration = read_calibration(intrinsics)
    threads = thread_count(workers) if isinstance(workers, int) else None
    threads = threads or usable_cores()
    require(exists(source), f"cannot read {source}: no such file or folder")
    is_video = not (source.is_dir() or source.suffix.lower() in LIST_SUFFIXES)
    require(not (is_video and is_image(source.name)), f"{source} is one image; give its folder")
    earlier = [name for name, entry in read_record(out).items() if entry["kind"] == _COMMAND]
    check_result_folder(out, _COMMAND, [_DATABASE, _POINTS, _REPORT, *_FIRST_MODEL, *earlier])
    if not is_video:
        sources = _photographs(source, out, extraction.mask)
        check_result_folder(out, _COMMAND, [f"images/{name}" for name in sources.names])
    load_pycolmap()

    with draft_folder(out) as drafts, resumable(as_cache(cache), out / _DATABASE) as kept:
        notes: list[str] = []
        if is_video:
            sources, notes = _frames(source, drafts / "frames", progress)
        select = select or _selection_for(sources, is_video)
        export = extract_files(
            [sources.root / name for name in sources.names],
            drafts / _DATABASE,
            extraction=extraction,
            pairing=Pairing(select=select),
            root=sources.root,
            single_camera=single_camera or is_video,
            intrinsics=calibration,
            workers=workers,
            progress=progress,
            cache=kept,
        )
        names, mapped = list(export.regions), []
        known = {name for name in names if calibration.of(name)}
        if known and len(known) < len(names):
            notes.append(f"{len(names) - len(known):,} images have no given intrinsics.")
        if any(export.matches.values()):
            with draft_folder(drafts) as scratch:
                database = drafts / _DATABASE
                mapped = map_database(database, names, known, mapper, scratch, threads, progress)
        models = [
            write_model(model, number, sources.root, drafts, threads, progress)
            for number, model in enumerate(mapped)
        ]
        placed = {name for model in models for name in model.names}
        left_out = likely_causes(export, drafts / _DATABASE, placed)
        if not models:
            raise CovariaError(_no_model(source, left_out, notes))

        result = Reconstruction(out, models, left_out, export.matches, select, notes)
        write_ply(models[0], drafts / _POINTS)
        write_report(result, drafts / _REPORT, source.absolute().name, sources.root)
        _publish(drafts, out, earlier)
    return result


def _photographs(source: Path, out: Path, masks: PathLike | None) -> Sources:
    """The images, without those that an earlier run has written among them."""
    found, top = find_sources([source], masks=masks), Path(os.path.abspath(out))  # noqa: PTH100
    results = {top / name for name in read_record(out)}
    names = [name for name in found.names if found.root / name not in results]
    require(len(names) > 1, f"a model needs at least two images, but {source} has {len(names)}")
    for name in names:
        require(as_unicode(name) == name, f"pycolmap needs names in UTF-8; rename {name}")
    return Sources(found.root, names, single=False)


def _frames(video: Path, folder: Path, progress: Progress) -> tuple[Sources, list[str]]:
    names, decoded, damage = write_frames(video, folder, progress)
    if len(names) < 2:
        raise CovariaError(
            f"a model needs several views, but the camera hardly moves in the {decoded:,} frames "
            f"of {video}, or they are blank" + (f". {damage}" if damage else "")
        )
    notes = [f"{len(names):,} of the video's {decoded:,} frames were chosen."]
    return Sources(folder, names, single=False), [*notes, damage] if damage else notes


def _selection_for(sources: Sources, is_video: bool) -> str:
    if len(sources.names) <= _MOST_FOR_ALL_PAIRS:
        return "all"
    if is_video:
        return "sequence"
    places = np.array([place_on_earth(sources.root / name) for name in sources.names])
    places = places[np.isfinite(places[:, 0])]
    if len(places) < _LEAST_PLACED_SHARE * len(sources.names):
        return "similar"
    spread = np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1))
    return "gps" if spread >= _LEAST_SPREAD else "similar"


def _no_model(source: Path, left_out: dict[str, str], notes: list[str]) -> str:
    ((cause, count),) = Counter(left_out.values()).most_common(1)
    which = "each of the" if count == len(left_out) else f"{count:,} of the"
    message = f"{source} gives no model. For {which} {len(left_out):,} images, {cause}."
    return " ".join([message, *notes])


def _publish(drafts: Path, out: Path, earlier: list[str]) -> None:
    """The earlier run's files go, also those that this run has no counterpart of."""
    files = [path for path in sorted(drafts.rglob("*")) if path.is_file()]
    names = [path.relative_to(drafts).as_posix() for path in files]
    with result_folder(out, _COMMAND, [*names, *earlier]) as final:
        for entry in list(drafts.iterdir()):
            entry.rename(final / entry.name)
    for folder in sorted({(out / name).parent for name in earlier}, reverse=True):
        if folder != out and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()

"""From image files to feature files, a COLMAP database or hloc's files."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from covaria.batch.extraction import Extracted, extract_each
from covaria.batch.pairs import Pair, Pairing, match_pairs
from covaria.errors import CovariaError, look_up, require
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import as_descriptor
from covaria.files.folders import Skipped
from covaria.files.pictures import DRAWING
from covaria.files.writing import PathLike, result_folder, whole_file
from covaria.formats.colmap import open_colmap, require_colmap_descriptor
from covaria.formats.files import FORMATS
from covaria.formats.hloc import open_hloc, require_distinct_keys
from covaria.formats.store import Store
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.listing import DRAWING_SUFFIX, find_sources

_Save: TypeAlias = Callable[[str, Extracted], None]

SUFFIXES = {"npz": ".npz", "oxford": ".txt", "oxford2": ".txt", "colmap": ".db", "hloc": ".h5"}
_STORES = ("colmap", "hloc")
_STORE_FEATURES = 8192  # COLMAP's own default; its matchers take at most 32,768.


@dataclass
class Export:
    """What `extract_files` did.

    Attributes:
        root: The folder from which the images are named.
        outputs: The files and folders that hold the results.
        regions: For each image that was written, its name and its number of regions.
        kept: The images that COLMAP's or hloc's file already held, which stay as they were.
        skipped: The files that could not be used, with the reasons.
        matches: For each pair that was written, its number of matches.
    """

    root: Path
    outputs: list[Path]
    regions: dict[str, int] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    matches: dict[Pair, int] = field(default_factory=dict)


def extract_files(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    format: str | None = None,
    *,
    extraction: Extraction | None = None,
    pairing: Pairing | None = None,
    root: PathLike | None = None,
    single_camera: bool = False,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> Export:
    """Extract and write the features of many images, as `covaria extract` does.

    Args:
        images: Image files, folder trees, or .txt files with one path a line.
        out: A file for "colmap", "hloc" or a single image. Otherwise a folder, in which
            a/b.jpg gets the file a/b.jpg.npz or a/b.jpg.txt.
        format: "npz", "oxford", "oxford2", "colmap" or "hloc". By default the suffix of `out`
            decides, and a folder gets "npz".
        extraction: The methods. "colmap" and "hloc" keep 8,192 features unless it says otherwise.
        pairing: Also write matches, for "colmap" and "hloc".
        root: The folder from which images are named. By default the deepest that holds them all.
        single_camera: For "colmap": images of one size share one camera.
        workers: A number of threads, or an executor.
        progress: Called with a stage's name, its finished steps and its total.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.
    """
    is_folder = os.fspath(out).endswith(("/", os.sep)) or Path(out).is_dir()
    out, settings = Path(out), extraction or Extraction()
    implied = None if is_folder else _format_of(out)
    format = format or implied or "npz"
    look_up("format", format, SUFFIXES)
    require(pairing is None or format in _STORES, "matches need the format colmap or hloc")
    require(not (is_folder and format in _STORES), f"{format} needs a file's name, not {out}")
    require(not single_camera or format == "colmap", "a single camera needs the format colmap")
    inputs = [images] if isinstance(images, str | os.PathLike) else images
    sources = find_sources(inputs, root, settings.mask)
    export, names = Export(sources.root, [out]), sources.names
    with ExitStack() as stack:
        if format in _STORES:
            settings = replace(settings, max_features=settings.max_features or _STORE_FEATURES)
            if format == "colmap":
                require_colmap_descriptor(as_descriptor(settings.descriptor).name)
                store = stack.enter_context(
                    open_colmap(out, sources.root, single_camera=single_camera)
                )
            else:
                store = _open_hloc(stack, export, names, pairing)
            _check_names(store, names, pairing)
            export.kept = [name for name in names if store.has_features(name)]
            names = [name for name in names if not store.has_features(name)]
            save = _store_saver(stack, export, store, names, bool(settings.draw and names))
        elif sources.single and out.suffix and not is_folder:
            save = _file_saver(stack, export, format, bool(settings.draw))
        else:
            require(not implied, f"several images need a folder, but {out} is a file's name")
            save = _folder_saver(stack, out, format, names)
        outcomes = extract_each(sources.root, names, settings, workers, progress, as_cache(cache))
        for name, outcome in zip(names, outcomes if names else (), strict=True):
            if isinstance(outcome, Skipped):
                export.skipped.append(outcome)
            else:
                save(name, outcome)
                export.regions[name] = len(outcome.features)
        if not (export.regions or export.kept):
            first, others = export.skipped[0], "" if len(names) == 1 else "no image can be used; "
            raise CovariaError(f"{others}cannot use {first.path}: {first.reason}")
        if pairing is not None:
            export.matches = match_pairs(store, sources.names, pairing, workers, progress)
    return export


def _format_of(out: Path) -> str | None:
    named = (name for name, suffix in SUFFIXES.items() if suffix == out.suffix.lower())
    return next(named, None)


def _file_saver(stack: ExitStack, export: Export, format: str, draw: bool) -> _Save:
    file = stack.enter_context(whole_file(export.outputs[0], FORMATS[format].kind))
    if draw:
        export.outputs.append(export.outputs[0].with_suffix(DRAWING_SUFFIX))
        picture = stack.enter_context(whole_file(export.outputs[-1], DRAWING))

    def save(name: str, found: Extracted) -> None:
        FORMATS[format].write(file, found.features)
        if found.drawing:
            picture.write_bytes(found.drawing)

    return save


def _folder_saver(stack: ExitStack, out: Path, format: str, names: list[str]) -> _Save:
    suffix = SUFFIXES[format]
    # A drawing from an earlier run would no longer show these features, so it goes.
    files = [name + ending for name in names for ending in (suffix, DRAWING_SUFFIX)]
    drafts = stack.enter_context(result_folder(out, "extract", files))

    def save(name: str, found: Extracted) -> None:
        FORMATS[format].write(_in_folder(drafts, name + suffix), found.features)
        if found.drawing:
            _in_folder(drafts, name + DRAWING_SUFFIX).write_bytes(found.drawing)

    return save


def _store_saver(
    stack: ExitStack, export: Export, store: Store, names: list[str], draw: bool
) -> _Save:
    if draw:
        export.outputs.append(_beside(export.outputs[0], "-regions"))
        files = [name + DRAWING_SUFFIX for name in names]
        drafts = stack.enter_context(result_folder(export.outputs[-1], "extract", files))

    def save(name: str, found: Extracted) -> None:
        store.add(name, found.features, found.exif)
        if found.drawing:
            _in_folder(drafts, name + DRAWING_SUFFIX).write_bytes(found.drawing)

    return save


def _open_hloc(
    stack: ExitStack, export: Export, names: list[str], pairing: Pairing | None
) -> Store:
    out = export.outputs[0]
    matches = _beside(out, "-matches.h5")
    if pairing is not None:
        require_distinct_keys(names)
        export.outputs.append(matches)
    # A match file that has outlived its features is opened so that it is refused.
    wanted = pairing is not None or (matches.exists() and not out.exists())
    return stack.enter_context(open_hloc(out, export.root, matches=matches if wanted else None))


def _beside(path: Path, ending: str) -> Path:
    return path.parent / (path.stem + ending)


def _in_folder(folder: Path, name: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def _check_names(store: Store, names: list[str], pairing: Pairing | None) -> None:
    for name in names:
        require(name.encode(errors="replace").decode() == name, f"rename {name!a}: not UTF-8")
    listed = chain.from_iterable(pairing.pairs or ()) if pairing else ()
    for name in sorted(set(listed) - set(names)):
        require(
            store.has_features(name), f"a pair names {name}, but images are named like {names[0]}"
        )

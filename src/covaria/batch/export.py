"""From image files to feature files, a COLMAP database or hloc's files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from covaria.batch.extraction import Extracted, extract_each
from covaria.batch.pairs import Pair, Pairing, PairMatcher
from covaria.batch.resuming import resumable
from covaria.errors import CovariaError, look_up, require
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import as_descriptor
from covaria.files.folders import Skipped
from covaria.files.names import with_ending
from covaria.files.pictures import DRAWING
from covaria.files.replacing import exists
from covaria.files.writing import PathLike, result_folder, whole_file
from covaria.formats.files import FORMATS, FileFormat, StoreFormat, implied_format
from covaria.formats.hloc.files import require_distinct_keys
from covaria.formats.intrinsics import IntrinsicsLike, read_calibration
from covaria.formats.store import Store
from covaria.runtime.cache import Cache, CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.listing import DRAWING_SUFFIX, find_sources

_STORE_FEATURES = 8192  # COLMAP's own default; its matchers take at most 32,768.


@dataclass(repr=False)
class Export:
    """What `extract_files` did.

    Attributes:
        root: The folder from which the images are named.
        outputs: The files and folders that hold the results.
        regions: For each image that was written, its name and its number of regions.
        kept: The images that COLMAP's or hloc's file already held, which are not extracted again.
        skipped: The files that could not be used, with the reasons.
        matches: For each pair that was written, its number of matches: 0 if it does not overlap.
    """

    root: Path
    outputs: list[Path]
    regions: dict[str, int] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    matches: dict[Pair, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"Export({len(self.regions)} images, {sum(self.regions.values())} regions, "
            f"{len(self.kept)} kept, {len(self.skipped)} skipped, {len(self.matches)} pairs)"
        )


def extract_files(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    format: str | None = None,
    *,
    extraction: Extraction | None = None,
    pairing: Pairing | None = None,
    root: PathLike | None = None,
    single_camera: bool = False,
    intrinsics: IntrinsicsLike | None = None,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> Export:
    """Extract and write the features of many images, as `covaria extract` does.

    Args:
        images: Image files, folder trees, or .txt files with one path a line.
        out: A file for "colmap", "hloc" or a single image. Otherwise a folder, in which
            a/b.jpg gets the file a/b.jpg.npz or a/b.jpg.txt.
        format: "colmap", "hloc", or one of `write_features`. By default the suffix of `out`
            decides, and a folder gets "npz".
        extraction: The methods. "colmap" and "hloc" keep 8,192 features unless it says otherwise.
        pairing: Also write verified matches, for "colmap" and "hloc".
        root: The folder from which images are named. By default the deepest that holds them all.
        single_camera: For "colmap": images of one size share one camera.
        intrinsics: For "colmap": the known cameras, as for `reconstruct`.
        workers: A number of threads, or an executor.
        progress: Called with a stage's name, its finished steps and its total.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.

    Returns:
        The counts of what was written, kept and skipped. After an error nothing is written.

    Example:
        >>> import covaria, skimage
        >>> from PIL import Image
        >>> Image.fromarray(skimage.data.camera()).save("camera.png")
        >>> extract_files("camera.png", "scene.db", extraction=covaria.Extraction(max_features=50))
        Export(1 images, 50 regions, 0 kept, 0 skipped, 0 pairs)
    """
    is_folder = os.fspath(out).endswith(("/", os.sep)) or (exists(Path(out)) and Path(out).is_dir())
    out, extraction = Path(out), extraction or Extraction()
    implied = None if is_folder else implied_format(out)
    name = format or implied or "npz"
    chosen = look_up("format", name, FORMATS)
    is_store = isinstance(chosen, StoreFormat)
    require(
        pairing is None or is_store,
        "matches need the format colmap or hloc, as in scene.db or scene.h5",
    )
    require(not (is_folder and is_store), f"{name} needs a file's name, not {out}")
    require(
        not single_camera or name == "colmap",
        "a single camera needs the format colmap, as in scene.db",
    )
    require(
        intrinsics is None or name == "colmap", "intrinsics need the format colmap, as in scene.db"
    )
    calibration = read_calibration(intrinsics)

    inputs = [images] if isinstance(images, str | os.PathLike) else images
    sources = find_sources(inputs, root, extraction.mask)
    calibration.require_any_of(sources.names)
    if is_store and extraction.max_features is None:
        extraction = replace(extraction, max_features=_STORE_FEATURES)
    export = Export(sources.root, [out])
    job = _Job(export, sources.names, extraction, workers, progress, as_cache(cache))

    if isinstance(chosen, StoreFormat):
        cameras = {"single_camera": single_camera, "intrinsics": calibration}
        options = _hloc_options(job, pairing) if name == "hloc" else cameras
        # The drawings appear last, once the store has taken the features that they show.
        with ExitStack() as drawings, chosen.open(out, sources.root, **options) as store:
            kept = drawings.enter_context(resumable(job.cache, out))
            _add_to_store(replace(job, cache=kept), store, pairing, drawings)
    elif sources.single and out.suffix and not is_folder:
        _write_file(job, out, chosen)
    else:
        require(not implied, f"several images need a folder, but {out} is a file's name")
        _write_folder(job, out, chosen)
    return export


@dataclass(frozen=True)
class _Job:
    export: Export
    names: list[str]
    extraction: Extraction
    workers: Workers
    progress: Progress
    cache: Cache | None

    def outcomes(self, names: list[str]) -> Iterator[tuple[str, Extracted | Skipped]]:
        if names:
            root = self.export.root
            each = extract_each(
                root, names, self.extraction, self.workers, self.progress, self.cache
            )
            yield from zip(names, each, strict=True)

    def extracted(self, names: list[str]) -> Iterator[tuple[str, Extracted]]:
        """Yield the usable images, and count all of them in the export."""
        export = self.export
        for name, outcome in self.outcomes(names):
            if isinstance(outcome, Skipped):
                export.skipped.append(outcome)
            else:
                export.regions[name] = len(outcome.features)
                yield name, outcome
        if not (export.regions or export.kept):
            first = export.skipped[0]
            others = "" if len(names) == 1 else "no image can be used; "
            raise CovariaError(f"{others}cannot use {first.path}: {first.reason}")


def _write_file(job: _Job, out: Path, format: FileFormat) -> None:
    with ExitStack() as files:
        if job.extraction.draw:
            job.export.outputs.append(_beside(out, DRAWING_SUFFIX))
            drawing = files.enter_context(whole_file(job.export.outputs[-1], DRAWING))
        draft = files.enter_context(whole_file(out, format.kind))
        ((_, found),) = job.extracted(job.names)
        if found.drawing:
            drawing.write_bytes(found.drawing)
        format.write(draft, found.features)


def _write_folder(job: _Job, out: Path, format: FileFormat) -> None:
    # A drawing from an earlier run would no longer show these features, so it goes.
    endings = format.suffix, DRAWING_SUFFIX
    files = [with_ending(name, ending) for name in job.names for ending in endings]
    with result_folder(out, "extract", files) as drafts:
        for name, found in job.extracted(job.names):
            format.write(_draft_of(drafts, name, format.suffix), found.features)
            if found.drawing:
                _draft_of(drafts, name, DRAWING_SUFFIX).write_bytes(found.drawing)


def _add_to_store(job: _Job, store: Store, pairing: Pairing | None, drawings: ExitStack) -> None:
    export = job.export
    export.kept = [name for name in job.names if store.has_features(name)]
    new = [name for name in job.names if not store.has_features(name)]
    _require_known_names(store, job.names, pairing)
    if new:
        store.require_descriptor(as_descriptor(job.extraction.descriptor).identity)
    _require_same_pictures(job, store)

    if job.extraction.draw and new:
        export.outputs.append(_beside(export.outputs[0], "-regions"))
        files = [with_ending(name, DRAWING_SUFFIX) for name in new]
        drafts = drawings.enter_context(result_folder(export.outputs[-1], "extract", files))
    for name, found in job.extracted(new):
        longer_side = max(found.features.image_size or [1])
        reduction = longer_side / min(job.extraction.max_size or longer_side, longer_side)
        store.add(name, found.features, uncertainty=reduction)
        if found.drawing:
            _draft_of(drafts, name, DRAWING_SUFFIX).write_bytes(found.drawing)

    if pairing is not None:
        max_size = job.extraction.max_size
        matcher = PairMatcher(store, pairing, max_size, job.workers, job.progress, job.cache)
        export.matches = matcher.run(job.names)


def _require_same_pictures(job: _Job, store: Store) -> None:
    """A changed file may only have new tags, such as a GPS position. Its features tell."""
    changed = [name for name in job.export.kept if store.file_has_changed(name)]
    for name, outcome in job.outcomes(changed):
        require(
            isinstance(outcome, Extracted) and store.holds(name, outcome.features),
            f"{job.export.root / name} has changed since {store.path} got its features; "
            "restore the image, give the new one another name, or start another file",
        )


def _require_known_names(store: Store, names: list[str], pairing: Pairing | None) -> None:
    listed = chain.from_iterable(pairing.pairs or ()) if pairing else ()
    for name in sorted(set(listed) - set(names)):
        require(
            store.has_features(name), f"a pair names {name}, but images are named like {names[0]}"
        )


def _hloc_options(job: _Job, pairing: Pairing | None) -> dict[str, object]:
    out = job.export.outputs[0]
    matches = _beside(out, "-matches.h5")
    if pairing is not None:
        require_distinct_keys(job.names)
        job.export.outputs.append(matches)
    # A match file that has outlived its features is opened so that it is refused.
    is_orphan = exists(matches) and not exists(out)
    return {"matches": matches} if pairing is not None or is_orphan else {}


def _beside(path: Path, ending: str) -> Path:
    return path.parent / with_ending(path.stem, ending)


def _draft_of(drafts: Path, name: str, ending: str) -> Path:
    draft = drafts / with_ending(name, ending)
    draft.parent.mkdir(parents=True, exist_ok=True)
    return draft

"""From whatever the user gives to the reader that understands it."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from covaria.errors import CovariaError, require
from covaria.files.folders import is_image
from covaria.files.tables import headers, is_table, read_table
from covaria.runtime.progress import Progress, silent
from covaria.sources.boxes.coco import is_coco, read_coco_set
from covaria.sources.boxes.yolo import Settings, label_files, read_yolo_set
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.archives import archive_stem
from covaria.sources.containers.open_files import close_containers
from covaria.sources.file_tree import File, FileTree, archive_tree, folder_tree
from covaria.sources.folders.usual_names import holds_annotations
from covaria.sources.labels import tell_of_alike
from covaria.sources.layouts.finding import ImageFinder
from covaria.sources.layouts.npz import holds_images, read_npz_set
from covaria.sources.layouts.parquet import image_shards, read_parquet_set
from covaria.sources.layouts.table_rows import image_column
from covaria.sources.layouts.tables import read_tables
from covaria.sources.layouts.trees import read_tree
from covaria.sources.names import NamesLike, read_names
from covaria.sources.objects.opening import read_object
from covaria.sources.splits import role_of

_SHARD_RANGE = re.compile(r"\{(?P<first>\d+)\.\.(?P<last>\d+)\}")
_MOST_SHARDS = 100_000
_QUIET_SECONDS = 2


def read_source(
    source: Any, labels: Any = None, names: "NamesLike | None" = None, progress: Progress = silent
) -> Catalogue:
    """Every example of a source, as `read_collection` takes it."""
    words = None if names is None else read_names(names)
    try:
        catalogue = _read(source, labels, _when_slow(progress))
    finally:
        close_containers()
    if catalogue is not source and catalogue.layout != "class folders":
        tell_of_alike(catalogue.classes)
    if words:
        catalogue.rename(words)
    return catalogue


def _when_slow(progress: Progress) -> Progress:
    """Most sources are listed at once, and need no progress bar."""
    start = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        if time.monotonic() - start > _QUIET_SECONDS and 0 < done <= total:
            progress(stage, done, total)

    return report


def _read(source: Any, labels: Any, progress: Progress) -> Catalogue:
    if isinstance(source, Catalogue):
        return source
    title = labels if isinstance(labels, str) else None
    if isinstance(source, str | os.PathLike):
        require(
            labels is None or title, "a file or folder brings its own labels; name their column"
        )
        return _read_path(Path(source), title, progress)
    if isinstance(source, np.lib.npyio.NpzFile) and source.zip and source.zip.filename:
        return _read(source.zip.filename, labels, progress)
    if isinstance(source, Mapping):
        return _read_splits(source, labels, progress)
    is_listing = isinstance(source, list | tuple) and (labels is None or title)
    if is_listing and source and all(isinstance(item, str | os.PathLike) for item in source):
        return _read_shards(list(map(Path, source)), title, progress)
    return read_object(source, labels, progress)


def _read_path(path: Path, title: str | None, progress: Progress) -> Catalogue:
    if path.is_dir():
        return _read_folder(path, title, progress)
    if not path.exists():
        shards = _matching(path)
        require(shards, f"the {'file' if path.suffix else 'folder'} {path} does not exist")
        return _read_shards(shards, title, progress)
    suffix = path.suffix.lower()
    if archive_stem(path.name) is not None and not is_table(path):
        return read_tree(archive_tree(path, progress), title)
    if suffix == ".npz" and holds_images(path):
        return read_npz_set(path, title)
    if suffix in (".yaml", ".yml"):
        return _read_yolo_settings(path, progress)
    finder, file = ImageFinder.around(path)
    require(suffix != ".xml", f"{path} describes one image; give the folder of the whole set")
    if suffix == ".json" and (is_coco(file) or b'"categories"' in file.read()):
        return read_coco_set([file], finder)
    if shard := image_shards([file]):
        return read_parquet_set(shard, path.parent, title, progress)
    require(
        is_table(path),
        f"{path} is a file; give a folder of classes, a table of paths and labels, an annotation "
        "file, or a zip, tar, Parquet or .npz file",
    )
    table = read_table(path)
    has_vectors = table.column(headers.VECTORS) is not None and image_column(table) is None
    require(not has_vectors, f"{path} holds vectors, not images; give it as --embeddings")
    catalogue = read_tables({file: table}, finder, title)
    if all(example.path.is_relative_to(path.parent) for example in catalogue.examples):
        catalogue.root = path.parent
    return catalogue


def _read_folder(folder: Path, title: str | None, progress: Progress) -> Catalogue:
    tree = folder_tree(folder, progress=progress)
    if tree.files and not tree.images and holds_annotations(folder.absolute().name):
        tree = folder_tree(Path(os.path.normpath(folder / "..")), progress=progress)
    return read_tree(tree, title)


def _read_yolo_settings(path: Path, progress: Progress) -> Catalogue:
    settings = Settings.read(File((path.name,), path))
    # The path may be that of another machine, or start at Ultralytics' own folder of data sets.
    named = path.parent / settings.path, path.parent / "datasets" / settings.path
    for folder in dict.fromkeys([*named, path.parent]):
        tree = folder_tree(folder, progress=progress) if folder.is_dir() else FileTree(folder)
        if pairs := label_files(tree):
            return read_yolo_set(pairs, tree, settings)
    raise CovariaError(f"{path}: there are no images with YOLO labels in {named[0]}")


def _matching(pattern: Path) -> list[Path]:
    """The shards of a pattern such as train-{000..127}.tar or train-*.parquet."""
    if match := _SHARD_RANGE.search(pattern.name):
        first, last = int(match["first"]), int(match["last"])
        require(last - first < _MOST_SHARDS, f"{pattern} names more than {_MOST_SHARDS:,} shards")
        numbers = (str(number).zfill(len(match["first"])) for number in range(first, last + 1))
        return [pattern.with_name(pattern.name.replace(match[0], number)) for number in numbers]
    return sorted(pattern.parent.glob(pattern.name)) if "*" in pattern.name else []


def _read_shards(paths: list[Path], title: str | None, progress: Progress) -> Catalogue:
    require(not is_image(paths[0].name), "a list of images needs their labels, as labels=")
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    places = (path.absolute().relative_to(root) for path in paths)
    files = [File(place.parts, root / place) for place in places]
    return read_tree(FileTree(root, files, progress=progress), title)


def _read_splits(sources: Mapping[Any, Any], labels: Any, progress: Progress) -> Catalogue:
    """A source for each split, as in Hugging Face's DatasetDict."""
    require(
        any(role_of(str(name)) for name in sources) or hasattr(sources, "cast_column"),
        "a dictionary must have a source for each split, such as 'train' and 'test'",
    )
    parts = {str(name): _read(source, labels, progress) for name, source in sources.items()}
    require(parts, "the dictionary of splits is empty")
    first = next(iter(parts.values()))
    roots = {part.root for part in parts.values()}
    root = first.root if len(roots) == 1 else Path()
    whole = Catalogue(root, first.layout, columns=first.columns)
    for split, part in parts.items():
        for at, example in enumerate(part.examples):
            is_item = example.container and example.path.parent == Path()
            path = Path(split, example.path) if is_item else example.path
            whole.add(replace(example, path=path, split=split), part.problems.get(at, ""))
        whole.nesting |= part.nesting
        whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.empty += [(split, name) for name in part.classes if part.declared]
    training = sorted(parts, key=lambda split: role_of(split) != "train")
    whole.classes = list(dict.fromkeys(name for split in training for name in parts[split].classes))
    return whole

"""Which layout a folder or an archive has."""

from collections import Counter, defaultdict
from contextlib import suppress

from covaria.errors import CovariaError, require
from covaria.files.tables import headers
from covaria.sources.boxes.coco import coco_files, read_coco_set
from covaria.sources.boxes.voc import read_voc_set, voc_files
from covaria.sources.boxes.yolo import Settings, label_files, read_yolo_set
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.archives import archive_stem
from covaria.sources.file_tree import FileTree, with_archives_opened
from covaria.sources.folders.classes import read_class_folders
from covaria.sources.folders.usual_names import is_of_masks
from covaria.sources.labels import listed
from covaria.sources.layouts.finding import ImageFinder
from covaria.sources.layouts.parquet import image_shards, read_parquet_set
from covaria.sources.layouts.tables import read_tables, table_files
from covaria.sources.layouts.webdataset import read_webdataset, samples_of
from covaria.sources.splits import role_of, split_among

# A folder of shards may come with a few figures.
_MOST_FIGURES = 3
_CONTAINERS = (".parquet", ".npz")
# Box files replace class folders only if they cover so many of the images.
_LEAST_ANNOTATED = 0.5
# A table replaces them if, within a folder, fewer images than this share the usual label.
_LEAST_PURITY = 0.8


def read_tree(tree: FileTree, label_title: str | None = None) -> Catalogue:
    """The examples of a tree. Annotations decide; without them, the folders do."""
    catalogue = _read_images(tree, label_title) if len(tree.images) > _MOST_FIGURES else None
    if catalogue is None:
        if shards := image_shards(tree.files):
            return read_parquet_set(shards, tree.root, label_title, tree.progress)
        archives = [
            file.name for file in tree.files if archive_stem(file.name) and not file.archive
        ]
        tree = with_archives_opened(tree) if archives else tree
        catalogue = _read_images(tree, label_title)
        if catalogue and archives:
            catalogue.notes.append(f"Archives that were read: {listed(archives)}.")
    if catalogue is None:
        raise CovariaError(_why_no_classes(tree))
    for file, problem in tree.refused:
        catalogue.add(file.example(None, ""), problem)
    return catalogue


def _read_images(tree: FileTree, label_title: str | None) -> Catalogue | None:
    """None if nothing gives the images labels."""
    if files := coco_files(tree):
        return _with_unlabelled(read_coco_set(files, ImageFinder(tree)), tree)
    folders = read_class_folders(tree)
    labelled = [example for example in folders.examples if example.label]
    has_classes = len({example.label for example in labelled}) >= 2
    fewest_files = _LEAST_ANNOTATED * len(labelled) if has_classes else 1
    if len(files := voc_files(tree)) >= fewest_files:
        return read_voc_set(files, tree)
    if len(pairs := label_files(tree)) >= fewest_files:
        return read_yolo_set(pairs, tree, Settings.found_in(tree))
    if files or pairs:
        folders.notes.append(f"The boxes of {len(files) + len(pairs):,} images were not used.")
    samples = samples_of(tree, label_title)
    if samples and (not has_classes or any(image.archive for image in samples)):
        return read_webdataset(samples, tree, label_title)
    if has_classes and not label_title:
        return _folders_or_table(folders, tree)
    if tables := table_files(tree.files, label_title):
        return _with_unlabelled(read_tables(tables, ImageFinder(tree), label_title), tree)
    require(not label_title, f"{tree.root} has no table with the column {label_title!r}")
    return folders if labelled else None


def _folders_or_table(folders: Catalogue, tree: FileTree) -> Catalogue:
    """Folders such as part_1 and part_2 are no classes, if a table gives other labels."""
    homes = {example.path.parent for example in folders.examples if example.label}
    tables = table_files([file for file in tree.files if file.path.parent not in homes], None)
    if not tables:
        return folders
    with suppress(CovariaError):
        stated = read_tables(tables, ImageFinder(tree), None)
        is_titled = headers.title_key(stated.columns["label"]) in headers.IMAGE_LABEL
        has_own_classes = is_titled and not set(stated.classes) & set(folders.classes)
        if has_own_classes and _purity(folders, stated) < _LEAST_PURITY:
            return _with_unlabelled(stated, tree)
    names = listed("/".join(file.parts) for file in tables)
    folders.notes.append(f"The labels in {names} were not used; give that file to use them.")
    return folders


def _purity(folders: Catalogue, stated: Catalogue) -> float:
    """The share of a table's rows that have the most common label of their folder."""
    folder_of = {example.path: example.label for example in folders.examples}
    counts: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for example in stated.examples:
        counts[folder_of.get(example.path)][example.label] += 1
    return sum(max(labels.values()) for labels in counts.values()) / len(stated.examples)


def _with_unlabelled(catalogue: Catalogue, tree: FileTree) -> Catalogue:
    """Add the images of test folders that no annotation names, which may still hold leaks."""
    named = {(example.container, example.path) for example in catalogue.examples}
    labelled = {role_of(example.split) for example in catalogue.examples if example.label}
    for image in tree.images:
        split = split_among(image.folders)
        is_mask = any(map(is_of_masks, image.folders))
        is_unlabelled = role_of(split) in ("test", "unlabelled") and role_of(split) not in labelled
        if is_unlabelled and not is_mask and (image.archive, image.path) not in named:
            catalogue.add(image.example(None, split))
    return catalogue


def _why_no_classes(tree: FileTree) -> str:
    folders = read_class_folders(tree)
    if splits := sorted({example.split for example in folders.examples} - {""}):
        return (
            f"{tree.root} has the splits {listed(splits)}, but no classes in them; each class "
            "needs a folder of its own, or give a table of paths and labels"
        )
    inner = [file for file in tree.files if archive_stem(file.name) or file.suffix in _CONTAINERS]
    if inner and not tree.images:
        advice = "unpack it first" if inner[0].archive else "give that file itself"
        return f"{tree.root} has no images, but {listed(file.name for file in inner)}; {advice}"
    return f"{tree.root} has no subfolder with images; each class needs its own"

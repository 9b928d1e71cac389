"""Which layout a folder or an archive has."""

from covaria.errors import CovariaError
from covaria.sources.boxes.coco import coco_files, read_coco_set
from covaria.sources.boxes.voc import read_voc_set, voc_files
from covaria.sources.boxes.yolo import Settings, label_files, read_yolo_set
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.archives import archive_stem
from covaria.sources.file_tree import File, FileTree, with_archives_opened
from covaria.sources.labels import listed
from covaria.sources.layouts.class_folders import read_class_folders
from covaria.sources.layouts.finding import ImageFinder
from covaria.sources.layouts.folder_names import may_hold_masks, original_of_mask
from covaria.sources.layouts.parquet import image_shards, read_parquet_set
from covaria.sources.layouts.tables import read_tables, table_files
from covaria.sources.layouts.webdataset import read_webdataset, samples_of
from covaria.sources.splits import role_of, split_among

# A folder of shards may come with a few figures.
_MOST_FIGURES = 3
_INNER = (".parquet", ".npz")


def read_tree(tree: FileTree, label_title: str | None = None) -> Catalogue:
    """The examples of a tree. Annotations decide; without them, the folders do."""
    if len(tree.images) <= _MOST_FIGURES:
        if shards := image_shards(tree.files):
            return read_parquet_set(shards, tree.root, label_title)
        if any(archive_stem(file.name) is not None and not file.archive for file in tree.files):
            tree = with_archives_opened(tree)
    catalogue = _read_images(tree, label_title)
    for file, problem in tree.refused:
        catalogue.add(file.example(None, ""), problem)
    return catalogue


def _read_images(tree: FileTree, label_title: str | None) -> Catalogue:
    if files := coco_files(tree):
        return _with_unlabelled(read_coco_set(files, ImageFinder(tree)), tree)
    folders = read_class_folders(tree)
    labels = {example.label for example in folders.examples} - {None}
    has_classes = len(labels) >= 2
    files, pairs = voc_files(tree), label_files(tree)
    if has_classes and _lie_in_class_folders([*files, *pairs], folders):
        folders.notes.append("The boxes beside the images were not used.")
    elif files:
        return read_voc_set(files, tree)
    elif pairs:
        return read_yolo_set(pairs, tree, Settings.found_in(tree))
    samples = samples_of(tree, label_title)
    if samples and (not has_classes or any(image.archive for image in samples)):
        return read_webdataset(samples, tree, label_title)
    tables = table_files(tree, label_title)
    if tables and (not has_classes or label_title):
        return _with_unlabelled(read_tables(tables, ImageFinder(tree), label_title), tree)
    if label_title:
        raise CovariaError(f"{tree.root} has no table with the column {label_title!r}")
    if tables:
        names = listed("/".join(file.parts) for file in tables)
        folders.notes.append(f"The labels in {names} were not used; give that file to use them.")
    if not labels:
        raise CovariaError(_why_no_classes(folders, tree))
    return folders


def _lie_in_class_folders(files: list[File], folders: Catalogue) -> bool:
    """As cat/1.xml beside cat/1.jpg, where the folders remain the classes."""
    homes = {example.path.parent for example in folders.examples if example.label}
    return bool(files) and all(file.path.parent in homes for file in files)


def _with_unlabelled(catalogue: Catalogue, tree: FileTree) -> Catalogue:
    """Add the images of test folders that no annotation names, which may still hold leaks."""
    named = {(example.container, example.path) for example in catalogue.examples}
    labelled = {role_of(example.split) for example in catalogue.examples if example.label}
    for image in tree.images:
        split = split_among(image.folders)
        is_mask = any(may_hold_masks(name) or original_of_mask(name) for name in image.folders)
        is_unlabelled = role_of(split) in ("test", "unlabelled") and role_of(split) not in labelled
        if is_unlabelled and not is_mask and (image.archive, image.path) not in named:
            catalogue.add(image.example(None, split))
    return catalogue


def _why_no_classes(folders: Catalogue, tree: FileTree) -> str:
    if splits := sorted({example.split for example in folders.examples} - {""}):
        return (
            f"{tree.root} has the splits {listed(splits)}, but no classes in them; each class "
            "needs a folder of its own, or give a table of paths and labels"
        )
    inner = [file.name for file in tree.files if archive_stem(file.name) or file.suffix in _INNER]
    if inner and not tree.images:
        return f"{tree.root} has no images, but {listed(inner)}; give that file itself"
    return f"{tree.root} has no subfolder with images; each class needs its own"

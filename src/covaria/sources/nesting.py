"""Nested folders as a reference."""

from pathlib import Path

from covaria.files.folders import is_image, walk
from covaria.sources.labels import file_text


def categories_of_folders(folder: Path) -> dict[str, tuple[str, ...]]:
    """Each class's categories. With images, as in a collection; otherwise each leaf is a class."""
    # They bring in the image readers, which scoring against any other reference does not need.
    from covaria.sources.file_tree import folder_tree
    from covaria.sources.folders.classes import name_leaves, read_class_folders

    leaves = []
    for path, files, subfolders in walk(folder):
        if any(map(is_image, files)):
            return read_class_folders(folder_tree(folder)).nesting
        if not subfolders and path != folder:
            leaves.append(tuple(map(file_text, path.relative_to(folder).parts)))
    return {name: parts[:-1] for name, parts in name_leaves(leaves).items()}

"""Classes that are known by their place in a tree of folders."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from covaria.files.folders import list_folder
from covaria.sources.labels import file_text


def leaf_folders(folder: Path) -> Iterator[tuple[tuple[str, ...], Path]]:
    """The topmost folders below that hold images or no folder: the names leading there, path."""
    for child in list_folder(folder)[1]:
        images, folders = list_folder(child)
        leaves = [((), child)] if images or not folders else leaf_folders(child)
        yield from (((file_text(child.name), *parts), path) for parts, path in leaves)


def name_leaves(leaves: Iterable[tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Name each leaf by its last part, or by its whole path where that part recurs."""
    paths = list(leaves)
    uses = Counter(parts[-1] for parts in paths)
    return {parts[-1] if uses[parts[-1]] == 1 else "/".join(parts): parts for parts in paths}

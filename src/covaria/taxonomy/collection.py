"""A collection: images with a class each, found in folders or in a table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import require, require_count
from covaria.files.folders import Skipped, list_folder
from covaria.files.writing import PathLike
from covaria.sources.labels import ClassIndex, file_text, listed
from covaria.sources.layouts import folder_layout, table_layout


@dataclass(frozen=True, eq=False)
class Collection:
    """At least two classes of at least two images each.

    Attributes:
        root: The folder that paths are shown relative to.
        classes: The class names.
        labels: (N,) ascending. Each image's position in `classes`.
        paths: Each image's file.
        nesting: For each class, the folders between the root and its own.
        skipped: The files that were left out.
    """

    root: Path
    classes: tuple[str, ...]
    labels: Array = field(repr=False)
    paths: tuple[Path, ...] = field(repr=False)
    nesting: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        found = f"only {listed(self.classes)}" if self.classes else "none"
        require(len(self.classes) >= 2, f"at least two classes are needed; {self.root} has {found}")
        thin = [name for name, size in zip(self.classes, self.sizes, strict=True) if size < 2]
        require(not thin, f"each class needs at least two images; too few in {listed(thin)}")

    @property
    def sizes(self) -> Array:
        """(C,): how many images each class has."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def rows(self, label: int) -> Array:
        """The positions of one class's images."""
        return np.arange(*np.searchsorted(self.labels, [label, label + 1]))

    def shown(self, path: Path) -> str:
        """A path as reports give it."""
        relative = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return file_text(relative.as_posix())

    def keeping(self, kept: Array, skipped: Iterable[Skipped] = ()) -> Self:
        """The images that an (N,) mask keeps. Classes that lose all their images go too."""
        present, labels = np.unique(self.labels[kept], return_inverse=True)
        return replace(
            self,
            classes=tuple(self.classes[label] for label in present),
            labels=labels,
            paths=tuple(self.paths[row] for row in np.flatnonzero(kept)),
            skipped=(*self.skipped, *skipped),
        )

    def subset(self, classes: Iterable[str] | None = None, per_class: int | None = None) -> Self:
        """Only the named classes, and only the first `per_class` images of each."""
        kept = np.ones(len(self.labels), bool)
        if classes is not None:
            index = ClassIndex(self.classes)
            kept &= np.isin(self.labels, [index[name] for name in classes])
        if per_class is not None:
            require_count("the number of images a class", per_class, 2)
            kept &= np.arange(len(kept)) - np.searchsorted(self.labels, self.labels) < per_class
        return self.keeping(kept)


def read_collection(folder: PathLike) -> Collection:
    """List the classes of a folder, or of a CSV of paths and labels, by name. No image is opened.

    A subfolder that holds images is a class, with everything below it. One that holds only
    folders is a category. Splits, such as train and val, are joined. Classes whose folders have
    the same name are named by their paths.
    """
    root = Path(folder)
    require(root.exists(), f"the folder {root} does not exist")
    if root.is_dir():
        members, loose = folder_layout(root)
    else:
        advice = "give a folder with one subfolder for each class, or a CSV of paths and labels"
        require(root.suffix.lower() in (".csv", ".tsv", ".txt"), f"{root} is a file; {advice}")
        root, (members, loose) = root.parent, table_layout(root)
    places = dict(sorted(name_leaves(members).items()))
    return Collection(
        root,
        tuple(places),
        np.repeat(np.arange(len(places)), [len(members[parts]) for parts in places.values()]),
        tuple(path for parts in places.values() for path in members[parts]),
        {name: parts[:-1] for name, parts in places.items()},
        tuple(loose),
    )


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

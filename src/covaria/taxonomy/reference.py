"""A reference: the categories that a person, or a data set, puts the classes in."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables import read_table, read_text
from covaria.files.writing import PathLike
from covaria.sources.labels import ClassIndex, listed, loose
from covaria.sources.nesting import leaf_folders, name_leaves
from covaria.taxonomy import newick
from covaria.taxonomy.published import NAMED_REFERENCES

Category: TypeAlias = tuple[str, ...]
ReferenceLike: TypeAlias = "PathLike | Mapping[str, str | Sequence[str]] | Reference"

_CLASS_HEADERS = ("class", "classes", "class name", "label", "object", "name")
_CATEGORY_HEADERS = ("category", "category path", "categories", "path", "group", "parent")


@dataclass(frozen=True, eq=False)
class Reference:
    """Each class's category, as a path from the root. A category is its whole path.

    Attributes:
        paths: The path of each class. An empty one lies directly under the root.
        name: Where it came from.
        published: It was not written for this collection, which may lack some of its classes.
    """

    paths: Mapping[str, Category]
    name: str = "reference"
    published: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes, in the order of every array here."""
        return tuple(self.paths)

    @property
    def depth(self) -> int:
        """The number of levels. Level 1 is the coarsest."""
        return max([1, *map(len, self.paths.values())])

    def categories(self, level: int) -> tuple[list[str], Array]:
        """A level's category names, and each class's position among them.

        A shorter path stays as it is, and a class under the root is a category of its own.
        """
        keys = [path[:level] or ("", name) for name, path in self.paths.items()]
        positions = {key: position for position, key in enumerate(sorted(set(keys)))}
        names = ["/".join(filter(None, key)) for key in positions]
        return names, np.array([positions[key] for key in keys])

    def shared_levels(self) -> Array:
        """(C, C): at how many levels two classes are in one category."""
        shared = np.zeros((len(self.paths),) * 2, np.int32)
        for level in range(1, self.depth + 1):
            members = self.categories(level)[1]
            shared += members[:, None] == members
        return shared

    def restricted(self, classes: Iterable[str]) -> Self:
        """Only those of the given classes that it knows, in their order."""
        paths = {name: self.paths[name] for name in classes if name in self.paths}
        return type(self)(paths, self.name, self.published)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The reference with these classes and categories under new names."""
        paths = {
            names.get(name, name): tuple(names.get(part, part) for part in path)
            for name, path in self.paths.items()
        }
        return type(self)(paths, self.name, self.published)

    def fitted(self, classes: Sequence[str]) -> Self:
        """The reference in a collection's spelling and order. It must name no other class."""
        index = ClassIndex(classes)
        found = {name: index.find(name) for name in self.paths}
        unknown = [name for name, position in found.items() if position is None]
        if unknown and (not self.published or len(unknown) == len(found)):
            raise CovariaError(
                f"{self.name} names unknown classes: {listed(unknown)}; "
                f"the closest to the first is {index.closest(unknown[0])!r}"
            )
        known = ((classes[at], self.paths[name]) for name, at in found.items() if at is not None)
        paths = _one_path_each(known, self.name)
        missing = [name for name in classes if name not in paths]
        if missing:
            logging.getLogger("covaria").warning(
                "Left out of the category scores, as %s lacks them: %s.", self.name, listed(missing)
            )
        return type(self)(paths, self.name, self.published).restricted(classes)


def read_reference(source: ReferenceLike) -> Reference:
    """Read a CSV of class and category path, a Newick file, nested folders or a mapping.

    The name "hemery" stands for Table 1 of Hemery et al. 2009: 50 classes of Caltech-256.
    """
    if isinstance(source, Reference):
        return source
    if isinstance(source, Mapping):
        return Reference({str(name): _category(path) for name, path in source.items()})
    path = Path(source)
    if str(source) in NAMED_REFERENCES and not path.is_file():
        return Reference(dict(NAMED_REFERENCES[str(source)]), str(source), published=True)
    if path.is_dir():
        leaves = name_leaves(parts for parts, _ in leaf_folders(path))
        entries = [(name, parts[:-1]) for name, parts in leaves.items()]
    elif path.suffix.lower() != ".csv" and (text := read_text(path)).lstrip()[:1] in ("(", "["):
        try:
            entries = newick.leaf_paths(text)
        except CovariaError as error:
            raise CovariaError(f"cannot read {path} as Newick: {error}") from None
    else:
        entries = _table_paths(path)
    require(entries, f"{path} puts no class in a category")
    name = path.resolve().name
    return Reference(_one_path_each(entries, name), name)


def _table_paths(path: Path) -> list[tuple[str, Category]]:
    table = read_table(path)
    columns = map(table.texts, range(len(table.header)))
    rows = [table.header, *map(list, zip(*columns, strict=True))]
    for number, row in enumerate(rows):
        header = [loose(cell) for cell in row]
        names = [header.index(title) for title in _CLASS_HEADERS if title in header]
        categories = [header.index(title) for title in _CATEGORY_HEADERS if title in header]
        if names and categories:
            body = rows[number + 1 :]
            break
    else:
        raise CovariaError(f"{path} needs a header with the columns 'class' and 'category'")
    entries = []
    for row in body:
        require(
            len(row) > max(names[0], categories[0]) and not "".join(row[len(header) :]).strip(),
            f"{path}: the row of {row[0]!r} has {len(row)} cells, but the header has {len(header)}",
        )
        if [loose(cell) for cell in row] != header and row[categories[0]].strip():
            require(
                row[names[0]].strip(), f"{path}: a row of {row[categories[0]]!r} names no class"
            )
            entries.append((row[names[0]], _category(row[categories[0]])))
    # "Animal" and "animal" are one category, under the first spelling.
    spelling: dict[str, str] = {}
    return [
        (name, tuple(spelling.setdefault(loose(part), part) for part in category))
        for name, category in entries
    ]


def _category(path: str | Sequence[str]) -> Category:
    parts = path if isinstance(path, list | tuple) else str(path).split("/")
    return tuple(filter(None, (str(part).strip() for part in parts)))


def _one_path_each(entries: Iterable[tuple[str, Category]], source: str) -> dict[str, Category]:
    paths: dict[str, Category] = {}
    for name, path in entries:
        require(
            paths.setdefault(name, path) == path,
            f"{source} puts {name!r} in both {'/'.join(paths[name])!r} and {'/'.join(path)!r}",
        )
    return paths

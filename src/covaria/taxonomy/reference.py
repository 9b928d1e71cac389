"""A reference: the categories that a person, or a data set, puts the classes in."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables import is_table, read_table, read_text
from covaria.files.writing import PathLike
from covaria.sources.boxes.coco_file import read_coco
from covaria.sources.labels import ClassIndex, label_text, listed
from covaria.sources.names import NamesLike, read_names
from covaria.sources.nesting import categories_of_folders
from covaria.taxonomy.hierarchies.ancestry import Ancestry, Category
from covaria.taxonomy.hierarchies.hierarchy import Hierarchy, split_path
from covaria.taxonomy.hierarchies.limits import require_within_limits
from covaria.taxonomy.hierarchies.published import NAMED_REFERENCES
from covaria.taxonomy.hierarchies.tables import (
    has_titles,
    titled_hierarchy,
    untitled_hierarchy,
)
from covaria.taxonomy.newick import read_newick

if TYPE_CHECKING:
    import pandas

type ReferenceLike = "PathLike | Mapping[str, str | Sequence[str]] | pandas.DataFrame | Reference"

_MOST_SPELLINGS_CHECKED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """Each class's category, as a path from the root. A category is its whole path.

    Attributes:
        paths: The path of each class. An empty one lies directly under the root.
        name: Where it came from.
        published: It comes from the literature.
        root: The name of the root, if it has one.
        of_nodes: It was given as children and parents, so a category may also be a class.
        ids: The former name of each class and category that was renamed.
    """

    paths: Mapping[str, Category]
    name: str = "reference"
    published: bool = False
    root: str = ""
    of_nodes: bool = False
    ids: Mapping[str, str] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes, in the order of every array here."""
        return tuple(self.paths)

    @property
    def depth(self) -> int:
        """The number of levels. Level 1 is the coarsest."""
        return max([1, *map(len, self.paths.values())])

    def categories(self, level: int) -> tuple[list[str], Array]:
        """Return a level's category names, and each class's position among them.

        A shorter path stays as it is, and a class under the root is a category of its own.
        """
        keys = [path[:level] or ("", name) for name, path in self.paths.items()]
        positions = {key: position for position, key in enumerate(sorted(set(keys)))}
        names = ["/".join(filter(None, key)) for key in positions]
        return names, np.array([positions[key] for key in keys])

    def shared_levels(self) -> Array:
        """Return (C, C) counts of the levels at which `categories` puts two classes together."""
        ancestry = Ancestry(list(self.paths.values()))
        nodes, homes = np.unique(ancestry.homes, return_inverse=True)
        between_homes = ancestry.common_depth(nodes[:, None], nodes)
        # A path that has ended stays as it is at all deeper levels.
        np.fill_diagonal(between_homes, np.where(nodes > 0, self.depth, 0))
        shared = between_homes[np.ix_(homes, homes)]
        np.fill_diagonal(shared, self.depth)
        return shared

    def restricted(self, classes: Iterable[str]) -> Self:
        """Return only those of the given classes that it knows, in their order."""
        return replace(
            self, paths={name: self.paths[name] for name in classes if name in self.paths}
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return the reference with these classes and categories under new names."""
        new_paths = {
            path: tuple(names.get(part, part) for part in path) for path in set(self.paths.values())
        }
        entries = ((names.get(name, name), new_paths[path]) for name, path in self.paths.items())
        ids = {new: self.ids.get(old, old) for old, new in names.items() if new != old}
        return replace(
            self,
            paths=_one_path_each(entries, self.name),
            root=names.get(self.root, self.root),
            ids={**self.ids, **ids},
        )

    def in_words(self, names: NamesLike) -> Self:
        """Return the reference with ids, such as n02114367, replaced by a names file's words."""
        known = read_names(names)
        categories = sorted({self.root}.union(*self.paths.values()) - self.paths.keys())
        # Apart, so that a class keeps plain words that a category has too.
        words = dict(zip(categories, known.rename(categories), strict=True))
        return self.renamed(words | dict(zip(self.paths, known.rename(self.paths), strict=True)))

    def fitted(self, classes: Sequence[str]) -> Self:
        """Return the reference cut down to a collection's classes, in its spelling and order.

        A notice lists the classes that it lacks, with any of its names that are spelled alike.
        """
        index = ClassIndex(classes)
        found, unused = [], []
        for name, path in self.paths.items():
            position = index.find(name)
            position = index.find(self.ids.get(name, name)) if position is None else position
            if position is None:
                unused.append(name)
            else:
                found.append((classes[position], path))
        paths = _one_path_each(found, self.name)
        if self.of_nodes:
            paths = self._categories_among(index) | paths
        if unused and not paths:
            raise CovariaError(
                f"{self.name} names unknown classes: {listed(unused)}; "
                f"the closest to the first is {index.closest(unused[0])!r}"
            )
        if lacking := [name for name in classes if name not in paths]:
            logging.getLogger("covaria").warning(
                "Left out of the category scores, as %s lacks them: %s.%s",
                self.name,
                listed(lacking),
                _near_misses(lacking, unused),
            )
        return replace(self, paths=paths).restricted(classes)

    def _categories_among(self, classes: ClassIndex) -> dict[str, Category]:
        """The classes that are inner nodes of the tree. Each lies directly in its own category."""
        ancestry = Ancestry(list(self.paths.values()))
        positions = map(classes.find, [self.root, *ancestry.names[1:]])
        return {
            classes.classes[position]: ancestry.path(node)
            for node, position in enumerate(positions)
            if position is not None
        }

    def __repr__(self) -> str:
        return f"Reference({self.name!r}, {len(self.paths):,} classes, depth {self.depth})"


def read_reference(
    source: ReferenceLike, names: "NamesLike | None" = None, *, deepest_parent: bool = False
) -> Reference:
    """Read a hierarchy of classes.

    Args:
        source: A table of class and category path, of a column for each level, or of children
            and parents; a Newick file; nested folders; a COCO annotation file; or a dictionary
            from class to path. "hemery" stands for Table 1 of Hemery et al. 2009.
        names: A names file or a dictionary that turns ids into words.
        deepest_parent: A child with several parents, as in WordNet, keeps the one that lies
            furthest from the root. Otherwise it is an error.

    Returns:
        The `Reference`.

    Example:
        >>> read_reference({"dog": "animal/pet", "apple": "food"}).paths["dog"]
        ('animal', 'pet')
    """
    reference = source if isinstance(source, Reference) else _read(source, deepest_parent)
    return reference if names is None else reference.in_words(names)


def _read(source: Any, deepest_parent: bool) -> Reference:
    name = "reference"
    if hasattr(source, "columns"):
        hierarchy = titled_hierarchy(read_table(source), deepest_parent)
    elif hasattr(source, "items"):
        hierarchy = _from_mapping(source)
    elif str(source) in NAMED_REFERENCES and not Path(source).is_file():
        return Reference(dict(NAMED_REFERENCES[str(source)]), str(source), published=True)
    else:
        hierarchy, name = _from_path(Path(source), deepest_parent), Path(source).resolve().name
    require(hierarchy.entries, f"{name} puts no class in a category")
    lengths = [len(path) for _, path in hierarchy.entries]
    require_within_limits(name, len(lengths), max(lengths), sum(lengths))
    paths = _one_path_each(hierarchy.entries, name)
    reference = Reference(paths, name, root=hierarchy.root, of_nodes=hierarchy.of_nodes)
    if not hierarchy.of_nodes:
        _tell_of_chains(reference)
    return reference.in_words(hierarchy.words) if hierarchy.words else reference


def _from_mapping(source: Any) -> Hierarchy:
    return Hierarchy([(label_text(name), split_path(path)) for name, path in source.items()])


def _from_path(path: Path, deepest_parent: bool) -> Hierarchy:
    if path.is_dir():
        return Hierarchy(list(categories_of_folders(path).items()))
    suffix = path.suffix.lower()
    if suffix == ".json" and (hierarchy := _from_json(path)):
        return hierarchy
    may_be_newick = suffix == ".txt" or not is_table(path)
    if may_be_newick and path.is_file() and (text := read_text(path)).lstrip()[:1] in ("(", "["):
        return read_newick(text, str(path))
    table = read_table(path)
    if has_titles(table):
        return titled_hierarchy(table, deepest_parent)
    return untitled_hierarchy(read_table(path, header=False), deepest_parent)


def _from_json(path: Path) -> Hierarchy | None:
    """COCO's supercategories, or a dictionary from class to path. None for a table."""
    data = None
    with suppress(ValueError, RecursionError):  # The table reader names the fault.
        data = json.loads(read_text(path))
    if not isinstance(data, dict):
        return None
    if {"annotations", "categories"} <= data.keys():
        coco = read_coco(path)
        groups = coco.supercategories
        return _from_mapping({name: [groups.get(name)] for name in coco.categories.values()})
    return _from_mapping(data) if all(isinstance(path, str) for path in data.values()) else None


def _tell_of_chains(reference: Reference) -> None:
    """Rows such as dog,pet and pet,animal may be meant as a chain, which `category` is not."""
    paths = reference.paths
    tops = {path[0] for path in paths.values() if len(path) == 1}
    if both := sorted(top for top in tops if paths.get(top, ())[:1] not in ((), (top,))):
        logging.getLogger("covaria").warning(
            "In %s, %s is both a class and an unrelated category. "
            "To follow such a chain, use a table with the columns 'child' and 'parent'.",
            reference.name,
            listed(both),
        )


def _near_misses(lacking: list[str], unused: list[str]) -> str:
    """A sentence about the reference's names that may be misspelled classes."""
    pairs: list[tuple[str | None, str | None]]
    if len(unused) < len(lacking):
        index = ClassIndex(lacking)
        pairs = [(name, index.near_miss(name)) for name in unused[:_MOST_SPELLINGS_CHECKED]]
    else:
        index = ClassIndex(unused)
        pairs = [(index.near_miss(name), name) for name in lacking[:_MOST_SPELLINGS_CHECKED]]
    guesses = [f"{given!r} for {meant!r}" for given, meant in pairs if given and meant]
    return f" Does it have {', '.join(guesses)}?" if guesses else ""


def _one_path_each(entries: Iterable[tuple[str, Category]], source: str) -> dict[str, Category]:
    paths: dict[str, Category] = {}
    for name, path in entries:
        if paths.setdefault(name, path) != path:
            first, second = "/".join(paths[name]), "/".join(path)
            raise CovariaError(f"{source} puts {name!r} in both {first!r} and {second!r}")
    return paths

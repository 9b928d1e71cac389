"""A hierarchy as a file gives it, before it becomes a reference."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from covaria.sources.labels import class_name
from covaria.taxonomy.hierarchies.ancestry import Category


@dataclass
class Hierarchy:
    """What a file says.

    Attributes:
        entries: Each class with its category. A class may recur.
        root: The name of the root, if it has one.
        of_nodes: The file lists nodes, so its categories may be classes too.
        words: A readable name for each id.
    """

    entries: list[tuple[str, Category]]
    root: str = ""
    of_nodes: bool = False
    words: dict[str, str] = field(default_factory=dict)


def split_path(path: object) -> Category:
    """A category from "animal/pet", "animal > pet" or a list of names."""
    if isinstance(path, str) or not isinstance(path, Iterable):
        path = class_name(path).replace(" > ", "/").split("/")
    return tuple(filter(None, map(class_name, path)))

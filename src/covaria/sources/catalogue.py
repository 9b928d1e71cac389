"""What a reader finds in a source: its examples, and how it read them."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from covaria.errors import require
from covaria.sources.examples import Example
from covaria.sources.labels import ClassIndex, listed
from covaria.sources.names import Names

_WHOLE = re.compile(r"-?\d{1,18}", re.ASCII)


@dataclass(frozen=True)
class Reading:
    """How a source was understood. `str()` gives it as sentences.

    Attributes:
        layout: Such as "class folders" or "COCO boxes".
        splits: The number of examples in each split of the source; empty if it has none.
        used_splits: The splits that the similarity comes from.
        columns: For a table, the title of the column that played each role, such as "label".
        notes: Whatever else was decided, such as folders that were passed over. Each a sentence.
    """

    layout: str = "a list of images"
    splits: dict[str, int] = field(default_factory=dict)
    used_splits: tuple[str, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The fields as plain data, for JSON."""
        return vars(self) | {"used_splits": list(self.used_splits), "notes": list(self.notes)}

    def __str__(self) -> str:
        roles = ", ".join(f"{role} from {title!r}" for role, title in self.columns.items())
        sentences = [f"Read as {self.layout}" + (f": {roles}." if roles else ".")]
        if self.splits:
            sizes = (f"{name or 'none'} ({size:,})" for name, size in self.splits.items())
            sentences.append(f"Splits: {', '.join(sizes)}.")
        if len(self.splits) > 1:
            used = " and ".join(name or "none" for name in self.used_splits)
            everything = len(self.used_splits) == len(self.splits)
            sentences.append(f"The similarity comes from {'all of them' if everything else used}.")
        return " ".join([*sentences, *self.notes])


@dataclass(eq=False)
class Catalogue:
    """Every example of a source, of all splits, before any is chosen or opened.

    Attributes:
        root: The folder or archive that paths are shown relative to.
        layout, columns, notes: As in `Reading`.
        classes: The class names in the source's order, with or without examples.
        declared: Whether the source itself lists `classes`, for all its splits at once.
        empty: The split and the name of each class that is known to have no image there.
        nesting: For each class, the categories above it.
        renamed: The new name of each class that a names file has renamed.
        problems: Why an example cannot be used, by its position in `examples`.
    """

    root: Path
    layout: str
    examples: list[Example] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    declared: bool = False
    empty: list[tuple[str, str]] = field(default_factory=list)
    nesting: dict[str, tuple[str, ...]] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, example: Example, problem: str = "") -> None:
        """Append an example, and why it cannot be used if that is known."""
        if not problem and example.label is None:
            problem = "it has no label"
        if not problem and example.box and example.box.is_empty:
            problem = "its box is empty"
        if problem:
            self.problems[len(self.examples)] = problem
        self.examples.append(example)

    def sort_classes(self) -> None:
        """List every label as a class, after those that the source declares."""
        found = {example.label for example in self.examples if example.label}
        self.classes = list(dict.fromkeys([*self.classes, *in_class_order(found)]))

    def sort_by_path(self) -> None:
        """Order the examples as a folder lists them, so that the form of a set changes nothing."""
        order = sorted(range(len(self.examples)), key=lambda at: self.examples[at].path.parts)
        self.examples = [self.examples[at] for at in order]
        self.problems = {
            new: self.problems[at] for new, at in enumerate(order) if at in self.problems
        }

    def rename(self, names: Names) -> None:
        """Give the classes readable names. They keep their positions."""
        new = dict(zip(self.classes, names.rename(self.classes), strict=True))
        index = ClassIndex(list(names.words))
        unnamed = [name for name in self.classes if index.find(name) is None]
        if len(unnamed) == len(self.classes):
            # A list of the classes themselves can still give their order.
            order = names.rename(names.order.values())
            require(set(self.classes) <= set(order), f"the names fit no class of {listed(unnamed)}")
            self.classes, self.declared = order, True
            return
        from_one = unnamed == [str(len(names.words))] and "0" in names.words and "0" not in new
        require(not from_one, "the labels count from 1 and the names from 0; number each name")
        if unnamed:
            logging.getLogger("covaria").warning("No name is given for %s.", listed(unnamed))
        self.renamed = {old: name for old, name in new.items() if old != name}
        self.classes = list(new.values())
        self.examples = [replace(one, label=one.label and new[one.label]) for one in self.examples]
        self.empty = [(split, new[name]) for split, name in self.empty]
        self.nesting = {
            new.get(name, name): tuple(names.rename(above)) for name, above in self.nesting.items()
        }


def in_class_order(names: Iterable[str]) -> list[str]:
    """Sorted as NumPy and scikit-learn sort labels: by value if all are whole numbers."""
    ordered = sorted(names)
    return sorted(ordered, key=int) if all(map(_WHOLE.fullmatch, ordered)) else ordered

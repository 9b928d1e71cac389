"""What a reader finds in a source: its examples, and how it read them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from covaria.sources.examples import Example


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
        problems: Why an example cannot be used, by its position in `examples`.
    """

    root: Path
    layout: str
    examples: list[Example] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    declared: bool = False
    empty: list[tuple[str, str]] = field(default_factory=list)
    nesting: dict[str, tuple[str, ...]] = field(default_factory=dict)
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

"""The one rule that says which class a label means.

1. Text is a class's name.
2. With `classes`, a list of names, a whole number is a position in that list.
3. Without it, a whole number is a position among all classes of the source, or the name of a
   class that is called by a number. If only one reading fits all labels, or both agree, it holds.
   Otherwise it is an error that asks for `classes`.
4. `classes` that are numbers themselves, as an estimator's `classes_` may be, say that numbers
   are names. They are positions only if they are not all names.
5. Columns without titles are the positions 0, 1, 2 and so on.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from covaria.arrays import Array, to_numpy
from covaria.errors import CovariaError, require
from covaria.sources.labels import (
    label_array,
    listed,
    number_in,
)
from covaria.sources.names import Names, NamesLike, read_names
from covaria.taxonomy.scoring.readers.labels import Labels, whole_numbers

if TYPE_CHECKING:
    from covaria.taxonomy.scoring.costs import Costs

type Reading = Literal["names", "positions"]

MISSING = -1
_ASK = "give the classes in the model's order with classes= or --classes"


class Scores(NamedTuple):
    """(n, K) numbers, their columns' positions, and the positions of the labels read with them."""

    values: Array
    columns: Array
    labels: list[Array]


class Numbering:
    """Finds labels and columns among the classes of some costs, by the rule of this module.

    Attributes:
        costs: The costs, in the words of `classes` if that is a names file.
        took_positions: Whether some whole numbers have been read as positions.
    """

    def __init__(
        self, costs: "Costs", classes: "NamesLike | None" = None, numbers: Reading | None = None
    ) -> None:
        """`numbers` overrides the rule."""
        require(numbers in (None, "names", "positions"), "numbers must be 'names' or 'positions'")
        self.costs, self._reading = costs, numbers
        self.took_positions = False
        self._order: Mapping[int, str] | None = None
        self._classes: Labels | None = None
        if classes is None:
            return
        classes = list(classes) if isinstance(classes, Iterator) else classes
        if _are_numbers(classes):
            self._classes = Labels.of(list(classes))  # type: ignore[arg-type]
            return
        names = read_names(classes)
        self.costs, self._order = _in_words(costs, names), names.order
        texts = list(names.order.values())
        self._classes = Labels(np.arange(len(texts)), texts, {})
        known = [at for at in map(self.costs.find, texts) if at is not None]
        twice = [self.costs.classes[at] for at in np.flatnonzero(np.bincount(known) > 1)]
        require(not twice, f"the list of classes has {listed(twice)} twice")

    def positions(self, arrays: Sequence[Labels]) -> list[Array]:
        """Each array as positions in the costs, with `MISSING` for a missing label.

        Pass all the labels that belong together, since they decide together what numbers mean.
        """
        numbers = [self._numbers_of(labels) for labels in arrays]
        reading = self._decide({number for found in numbers for number in found.values()})
        self.took_positions |= reading == "positions" and any(numbers)
        return [self._look_up(*pair, reading) for pair in zip(arrays, numbers, strict=True)]

    def scores(self, table: Any, labels: Sequence[Labels] = ()) -> Scores:
        """An array or data frame with a column for each class, and the labels that go with it."""
        titles = getattr(table, "columns", None)
        values = to_numpy(table)
        if titles is not None and values.dtype == object:
            with suppress(ValueError, TypeError):  # pandas' own types of number, or else text
                values = table.astype("Float64").to_numpy(np.float64, na_value=np.nan)
        require(
            values.dtype.kind in "buif" and values.ndim == 2,
            "expected numbers with a column for each class, "
            f"not {values.dtype} of shape {values.shape}",
        )
        # A frame's default titles, 0, 1, 2 and so on, say no more than an array does.
        if titles is None or is_default_axis(titles):
            return self.titled_scores(values, None, labels)
        if self._classes is not None and all(map(self.is_no_class, titles)):
            return self.titled_scores(values, None, labels)
        return self.titled_scores(values, Labels.of(titles), labels)

    def titled_scores(
        self, values: Array, titles: Labels | None, labels: Sequence[Labels] = ()
    ) -> Scores:
        """As `scores`, for an (n, K) array and its titles, if it has any."""
        titles = titles or self._classes or self._untitled(values.shape[1], labels)
        require(
            values.shape[1:] == titles.codes.shape,
            f"expected numbers in {len(titles.codes)} columns, one for each class, "
            f"not the shape {values.shape}; name the columns with classes= or --classes",
        )
        columns, *positions = self.positions([titles, *labels])
        require((columns != MISSING).all(), "a column of scores has no class")
        require(len(set(columns.tolist())) == len(columns), "a class has two columns")
        return Scores(values, columns, positions)

    def listed_columns(self, labels: Sequence[Labels] = ()) -> Array:
        """The positions of all the columns that a model with these labels has, in their order."""
        titles = self._classes or self._untitled(len(self.costs.classes), labels)
        return self.positions([titles, *labels])[0]

    @property
    def has_classes(self) -> bool:
        """Whether the model's classes were given."""
        return self._classes is not None

    @property
    def class_count(self) -> int:
        """How many classes the model has."""
        return len(self._classes.codes if self._classes else self.costs.classes)

    def has_position(self, number: int) -> bool:
        """Whether some class has this position."""
        return number in (range(len(self.costs.classes)) if self._order is None else self._order)

    def knows(self, label: str) -> bool:
        """Whether a text is a class or a category."""
        try:
            return self.costs.find(label) is not None or bool(
                self.costs.find_category(label, False)
            )
        except CovariaError:  # Several categories have that name.
            return True

    def is_no_class(self, title: object) -> bool:
        """Whether a column's title is a word other than a class's name."""
        return isinstance(title, str) and self.costs.find(title) is None

    def _untitled(self, count: int, labels: Sequence[Labels]) -> Labels:
        """The titles of columns that have none."""
        classes = self.costs.classes
        numbers = {number for array in labels for number in self._numbers_of(array).values()}
        if self.costs.left_out and count == len(classes) - len(self.costs.left_out):
            left_out = set(self.costs.left_out)
            require(
                not numbers,
                f"there are {count} columns, but the source has {len(classes)} classes, "
                f"with {listed(self.costs.left_out)}; {_ASK}",
            )
            classes = tuple(name for name in classes if name not in left_out)
        values = [number_in(name) for name in classes]
        if None not in values and values != sorted(values):  # type: ignore[type-var]
            by_value = sorted(classes, key=number_in)  # type: ignore[arg-type]
            # A model that was trained on numbers has its columns in their order: 1, 2, 10.
            may_be_by_value = not labels or (bool(numbers) and self._are_names(numbers))
            require(
                self._reading or not may_be_by_value,
                f"the columns may run {listed(classes)}, or {listed(by_value)}; {_ASK}",
            )
            classes = tuple(by_value) if self._reading == "names" else classes
        return Labels(np.arange(len(classes)), list(classes), {})

    def _numbers_of(self, labels: Labels) -> dict[int, int]:
        """Digits in a string are a number too, where they cannot be meant as a name."""
        if labels.numbers or labels is self._classes or self._has_numbered_class():
            return labels.numbers
        return whole_numbers(labels.texts)

    def _has_numbered_class(self) -> bool:
        names = (*self.costs.classes, *self.costs.ids.values())
        return any(name.lstrip("-")[:1].isdigit() and number_in(name) is not None for name in names)

    def _are_names(self, numbers: Iterable[int]) -> bool:
        return all(self.costs.find(str(number)) is not None for number in numbers)

    def _decide(self, numbers: set[int]) -> Reading:
        if self._reading or not numbers:
            return self._reading or "names"
        if self._order is not None:
            # Classes such as 10, 20 and 30, of which no name could be mistaken for a position.
            named = (number_in(name) for name in self._order.values())
            are_apart = all(name is not None and name not in self._order for name in named)
            return "names" if are_apart and self._are_names(numbers) else "positions"
        if self._classes is not None:
            return "names" if self._are_names(self._classes.numbers.values()) else "positions"
        classes = self.costs.classes
        are_positions = all(0 <= number < len(classes) for number in numbers)
        if not self._are_names(numbers):
            return "names" if not are_positions and self._has_numbered_class() else "positions"
        differing = (n for n in sorted(numbers) if are_positions and self.costs.find(str(n)) != n)
        if (number := next(differing, None)) is not None:
            raise CovariaError(
                f"the label {number} may be the class called {number}, or the class at position "
                f"{number}, which is {classes[number]!r}; {_ASK}. "
                "If the labels are names, pass them as text, or add --numbers names"
            )
        return "names"

    def _look_up(self, labels: Labels, numbers: dict[int, int], reading: Reading) -> Array:
        positions = np.empty(len(labels.texts), np.intp)
        for code, text in enumerate(labels.texts):
            try:
                if code in numbers and reading == "positions":
                    positions[code] = self._at_position(numbers[code], labels.is_truth)
                else:
                    positions[code] = self._named(text, labels.is_truth)
            except CovariaError as error:
                if labels.where is None:
                    raise
                place = labels.where(int(np.argmax(labels.codes == code)))
                raise CovariaError(f"{place}: {error}") from None
        return positions[labels.codes]

    def _at_position(self, number: int, is_truth: bool) -> int:
        order = range(len(self.costs.classes)) if self._order is None else self._order
        if number not in order:
            advice = "; if it is a name, pass it as text, or add --numbers names"
            raise CovariaError(
                f"there is no class at position {number}; they run from {min(order)} to "
                f"{max(order)}{advice if self._are_names([number]) else ''}"
            )
        return number if self._order is None else self._named(self._order[number], is_truth)

    def _named(self, text: str, is_truth: bool) -> int:
        position = self.costs.find(text)
        if position is None and self.costs.index.is_missing(text):
            return MISSING
        if position is None:
            position = self.costs.find_category(text, is_truth)
        return self.costs.index[text] if position is None else position


def is_default_axis(axis: Any) -> bool:
    """Whether a data frame's rows or columns have only pandas' own numbers. A crosstab's do not."""
    return getattr(axis, "name", None) is None and list(axis) == list(range(len(axis)))


def _are_numbers(classes: Any) -> bool:
    if isinstance(classes, str | Mapping) or not isinstance(classes, Iterable):
        return False
    values = label_array(list(classes)).tolist()
    return bool(values) and all(isinstance(x, Real) and not isinstance(x, bool) for x in values)


def _in_words(costs: "Costs", names: Names) -> "Costs":
    """A list that gives words for ids, or for classes that are only numbers, renames them."""
    has_ids = not all(key.isdecimal() for key in names.words)
    names_a_class = any(costs.find(name) is not None for name in names.order.values())
    return costs.in_words(names) if has_ids or not names_a_class else costs

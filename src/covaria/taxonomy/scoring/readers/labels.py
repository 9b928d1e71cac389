"""Labels as Python or a file gives them, before it is known which classes they mean."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from covaria.arrays import Array
from covaria.sources.labels import distinct_labels, label_text, reads_as_missing, whole_number_in


@dataclass(frozen=True, eq=False)
class Labels:
    """An array of labels, of which each distinct one is looked up only once.

    Attributes:
        codes: Each label's position in `texts`.
        texts: The distinct labels.
        numbers: Those of them that are whole numbers rather than text, by their position.
        is_truth: They are true labels, not answers.
        where: Turns an index into `codes` into the start of an error's message.
    """

    codes: Array
    texts: list[str]
    numbers: dict[int, int]
    is_truth: bool = False
    where: Callable[[int], str] | None = None

    @classmethod
    def of(cls, labels: Any, is_truth: bool = False) -> Self:
        """From Python, where each label has a type."""
        codes, values = distinct_labels(labels)
        texts = [label_text(value) for value in values]
        numbers = {
            at: int(text)
            for at, (value, text) in enumerate(zip(values, texts, strict=True))
            if isinstance(value, Real) and whole_number_in(text) is not None
        }
        return cls(codes, texts, numbers, is_truth)

    @classmethod
    def of_cells(
        cls,
        codes: Array,
        texts: list[str],
        is_truth: bool = False,
        where: Callable[[int], str] | None = None,
    ) -> Self:
        """From a file, where cells are numbers if their whole column is. 007 is text."""
        return cls(codes, texts, whole_numbers(texts), is_truth, where)


def whole_numbers(texts: list[str]) -> dict[int, int]:
    """The texts as numbers if all of them are whole numbers, or are missing. Otherwise none."""
    numbers = {}
    for at, text in enumerate(texts):
        if (number := whole_number_in(text)) is not None:
            numbers[at] = number
        elif not reads_as_missing(text):
            return {}
    return numbers

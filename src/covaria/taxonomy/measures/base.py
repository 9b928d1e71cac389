"""What every measure of class similarity is, and the measures by name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

from covaria import taxonomy
from covaria.arrays import Array
from covaria.errors import look_up, require
from covaria.runtime.cache import Cache
from covaria.runtime.tasks import Workers
from covaria.taxonomy.statistics.class_sums import Comparison

# Class names, so that a measure's module is imported only when it is used.
MEASURES = {"pooled": "Pooled", "associations": "Associations", "learned": "Learned"}


class Measure(ABC):
    """A way to describe images and compare them. Subclasses are frozen dataclasses.

    An image's description depends on that image and the options alone.
    """

    name: ClassVar[str]
    batch_size: ClassVar[int] = 1

    @abstractmethod
    def read(self, path: Path) -> Array:
        """The image as `describe` needs it: grey or RGB, in 0..1."""

    @abstractmethod
    def describe(self, images: list[Array]) -> Sequence[Array]:
        """One description for each of up to `batch_size` images."""

    @abstractmethod
    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        """Set up s(k, l) for a collection's descriptions."""

    def forecast(self, paths: Sequence[Any], workers: Workers, cache: Cache | None) -> None:  # noqa: B027
        """Log how long the comparison will take, if it may be long."""

    def prepare(self) -> None:  # noqa: B027
        """Load whatever might be missing, before any long work."""

    def settings(self) -> dict[str, Any]:
        """The name and options, for the record."""
        return {"measure": self.name} | {
            name: value if isinstance(value, str | int | float | None) else repr(value)
            for name, value in vars(self).items()
        }


def as_measure(measure: str | Measure, **options: Any) -> Measure:
    """The `Measure` that a name and its options stand for."""
    if isinstance(measure, Measure):
        require(not options, f"give {', '.join(options)} to the measure itself")
        return measure
    kind = getattr(taxonomy, look_up("measure", measure, MEASURES))
    for option in options:
        require(
            option in {field.name for field in fields(kind)},
            f"the measure {measure!r} has no option {option.replace('_', '-')!r}",
        )
    return kind(**options)

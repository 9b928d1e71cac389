"""Descriptors that end in a fitted projection: a PCA basis or a whitening."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.normalised import SIZE, NormalisedDescriptor
from covaria.descriptors.projections.projection import Projection, shipped_projection
from covaria.errors import require

type ProjectionChoice = Projection | Literal["shipped"]


@dataclass(frozen=True, kw_only=True)
class FittedDescriptor(NormalisedDescriptor):
    """A raw vector and its projection.

    Attributes:
        projection: "shipped", your own from `covaria.fit_projection`, or None for the raw vector.
    """

    told_by_name: ClassVar[tuple[str, ...]] = ("projection",)

    projection: ProjectionChoice | None = "shipped"

    def __post_init__(self) -> None:
        super().__post_init__()
        # The name tells vectors apart that must not be matched with each other.
        suffix = "-raw" if self.projection is None else name_suffix(self.projection, self.variant)
        object.__setattr__(self, "name", self.variant + suffix)
        if isinstance(self.projection, Projection):
            self.projection.require_input(self.raw(np.empty((0, SIZE, SIZE), np.float32)).shape[1])

    @property
    def variant(self) -> str:
        """What names the raw vector, and with it the projections that fit."""
        return type(self).name

    @property
    def weights(self) -> str:
        if self.projection is None:
            return ""
        return chosen_projection(self.projection, self.variant).digest

    @abstractmethod
    def raw(self, patches: Array) -> Array:
        """(n, D) float32 vectors of normalised patches. A patch of zeros gives zeros."""

    def projected(self, patches: Array, projection: Projection) -> Array:
        """The raw vectors after a projection."""
        return projection(self.raw(patches))

    def of_normalised(self, patches: Array) -> Array:
        if self.projection is None:
            return self.raw(patches)
        return self.projected(patches, chosen_projection(self.projection, self.variant))


@dataclass(frozen=True, kw_only=True)
class WhitenedDescriptor(FittedDescriptor):
    """A short descriptor, whitened so that Euclidean distance is its Mahalanobis distance."""


def chosen_projection(choice: ProjectionChoice, source: str) -> Projection:
    """The projection that a choice stands for."""
    return choice if isinstance(choice, Projection) else shipped_projection(source)


def name_suffix(choice: ProjectionChoice, source: str) -> str:
    """Check that a choice suits the descriptor `source`; return what it adds to the name."""
    if not isinstance(choice, Projection):
        require(
            isinstance(choice, str) and choice == "shipped",
            f"projection must be a Projection or 'shipped', not {choice!r}: see Projection.load",
        )
        return ""
    require(
        choice.source in ("", source), f"the projection was fitted on {choice.source}, not {source}"
    )
    return f"-{choice.digest}"

"""What must be equal before two sets of descriptors can be compared."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from covaria.errors import CovariaError, require

EUCLIDEAN = "euclidean"
HAMMING = "hamming"


@dataclass(frozen=True)
class DescriptorIdentity:
    """How descriptors were made, and how they are compared. None stands for unknown.

    Attributes:
        name: The kind of descriptor, such as "rootsift".
        options: The options that differ from the defaults, such as "magnification=1.5".
        version: The method's own version, which rises when its vectors change.
        weights: A digest of its fitted weights, or "" if it has none.
        metric: "euclidean", or "hamming" for bytes that hold bits.
    """

    name: str | None = None
    options: str | None = None
    version: int | None = None
    weights: str | None = None
    metric: str | None = None

    def __post_init__(self) -> None:
        require(
            self.metric in (None, EUCLIDEAN, HAMMING),
            f"unknown metric {self.metric!r}; choose from {EUCLIDEAN}, {HAMMING}",
        )

    def agrees_with(self, other: Self) -> bool:
        """Return whether all that both know is equal."""
        mine, theirs = self._known(), other._known()
        return all(mine[part] == theirs[part] for part in mine.keys() & theirs.keys())

    def to_json(self) -> str:
        """Return the text that files and stores hold."""
        return json.dumps(self._known(), sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the identity that `to_json` wrote."""
        try:
            return cls(**json.loads(text))
        except (TypeError, ValueError) as error:
            raise CovariaError("the descriptor's identity is damaged") from error

    def _known(self) -> dict[str, Any]:
        return {part: value for part, value in vars(self).items() if value is not None}

    def __str__(self) -> str:
        text = self.name or "descriptors"
        if self.options:
            text += f"({self.options})"
        if self.version not in (None, 1):
            text += f" version {self.version}"
        if self.weights:
            text += f" with weights {self.weights}"
        return text + (" (binary)" if self.metric == HAMMING else "")


def common_identity(identities: Iterable[DescriptorIdentity | None]) -> DescriptorIdentity:
    """Return all that some identities know together, or raise an error if two disagree."""
    common = DescriptorIdentity()
    for identity in filter(None, dict.fromkeys(identities)):
        if not common.agrees_with(identity):
            both = " and ".join(sorted(map(str, (common, identity))))
            raise CovariaError(f"cannot match different descriptors: {both}")
        common = replace(common, **identity._known())
    return common

"""The one exception for bad input, and the checks that many modules share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real


class CovariaError(ValueError):
    """Input that Covaria cannot work with. The message is one line and names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `CovariaError` with the message unless the condition holds."""
    if not condition:
        raise CovariaError(message)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Check that an option is a whole number of at least `least`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(
        whole and value >= least,  # type: ignore[operator]
        f"{name} must be a whole number of at least {least}, not {value!r}",
    )


def require_range(name: str, value: object, least: float, most: float) -> None:
    """Check that an option is a number from `least` to `most`."""
    require(
        isinstance(value, Real) and least <= float(value) <= most,
        f"{name} must be a number from {least:g} to {most:g}, not {value!r}",
    )


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put a place, such as a file's name, before the message of a `CovariaError` in the block."""
    try:
        yield
    except CovariaError as error:
        raise CovariaError(f"{place}: {error}") from error


def look_up[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """Return `known[name]`, or raise an error that lists the known names."""
    require(name in known, f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    return known[name]

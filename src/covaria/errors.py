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
    # The built-in type comes first, since an abstract one is slow to ask.
    whole = isinstance(value, (int, Integral)) and not isinstance(value, bool)
    if not (whole and value >= least):  # type: ignore[operator]
        raise CovariaError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_range(name: str, value: object, least: float, most: float) -> None:
    """Check that an option is a number from `least` to `most`."""
    if not (isinstance(value, (float, Real)) and least <= float(value) <= most):
        raise CovariaError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put a place, such as a file's name, before the message of a `CovariaError` in the block."""
    try:
        yield
    except CovariaError as error:
        raise CovariaError(f"{place}: {error}") from error


def look_up[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """Return `known[name]`, or raise an error that lists the known names."""
    if name not in known:
        raise CovariaError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    return known[name]

"""The options of anyone's method, as results.csv and the report state them."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Self

from covaria.extraction.opencv_method import OpenCVMethod
from covaria.naming import changed_options, options_text, split_options

_PLAIN = bool | int | float | str | None


@dataclass(frozen=True)
class MethodOptions:
    """A method's options, each by name. As text, it is the chosen ones, or "defaults".

    Attributes:
        chosen: Those that differ from their defaults, or whose defaults are unknown.
        defaults: The others.
    """

    chosen: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def against(cls, defaults: Mapping[str, Any], values: Mapping[str, Any]) -> Self:
        """Return the values that differ from their defaults, and all other defaults."""
        chosen = {name: value for name, value in values.items() if value != defaults[name]}
        return cls(
            _named(chosen), {name: defaults[name] for name in defaults if name not in chosen}
        )

    @classmethod
    def joined(cls, parts: Mapping[str, "MethodOptions"], **chosen: object) -> Self:
        """Return the options of several parts, each as PART.OPTION, and further chosen ones."""
        defaults: dict[str, Any] = {}
        for part, options in parts.items():
            chosen |= {f"{part}.{name}": value for name, value in options.chosen.items()}
            defaults |= {f"{part}.{name}": value for name, value in options.defaults.items()}
        return cls(chosen, defaults)

    @property
    def defaults_text(self) -> str:
        """The options at their defaults, as text."""
        return options_text(self.defaults)

    def __str__(self) -> str:
        return options_text(self.chosen) or "defaults"


def options_of(method: Any) -> MethodOptions:
    """Return the options of a record, of an OpenCV object, or of a function."""
    if isinstance(method, OpenCVMethod):
        return _opencv_options(method)
    if is_dataclass(method):
        chosen = changed_options(method)
        names = [option.name for option in fields(method) if option.init]
        defaults = {name: getattr(method, name) for name in names if name not in chosen}
        if not type(method).__module__.startswith("covaria."):
            return MethodOptions(_plain(chosen), _plain(defaults))
        return MethodOptions(_named(chosen), _named(defaults))
    return _function_options(method)


def _opencv_options(method: OpenCVMethod) -> MethodOptions:
    """OpenCV has a getter and a setter for most options, and does not say what the defaults are."""
    feature2d = method.feature2d
    names = [name.removeprefix("set") for name in dir(feature2d) if name.startswith("set")]
    getters = {name: getattr(feature2d, f"get{name}", None) for name in names}
    values = _plain({name: getter() for name, getter in getters.items() if getter})
    if text := getattr(method, "text", None):  # It was made from its name, with known options.
        chosen = split_options(text)[1]
        spelled = {name.lower() for name in chosen} | {"maxfeatures"}  # The budget sets that one.
        return MethodOptions(chosen, {k: v for k, v in values.items() if k.lower() not in spelled})
    if method.radius_per_size is not None:
        values["radius_per_size"] = method.radius_per_size
    return MethodOptions(values)


def _function_options(function: Any) -> MethodOptions:
    """Its parameters' defaults, and what `functools.partial` has bound."""
    chosen = dict(getattr(function, "keywords", {}))
    defaults = {}
    with suppress(TypeError, ValueError):  # A compiled function may have no signature.
        parameters = inspect.signature(function).parameters
        defaults = {name: one.default for name, one in parameters.items() if name not in chosen}
    return MethodOptions(_plain(chosen), _plain(defaults))


def _named(options: dict[str, Any]) -> dict[str, Any]:
    """A function or a fitted projection is stated by its name, not by its address or its arrays."""
    return {name: _short(value) for name, value in options.items()}


def _short(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_short(item) for item in value]
    if isinstance(value, _PLAIN) or getattr(value, "ndim", None) == 0:
        return value
    name = getattr(value, "__name__", type(value).__name__)
    return _Text(
        f"{name}({options_text(options_of(value).chosen)})" if is_dataclass(value) else name
    )


class _Text(str):
    """Shown without quotes."""

    __slots__ = ()
    __repr__ = str.__str__


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """Of a user's objects, only numbers and words are stated. The rest may be a whole network."""
    return {name: value for name, value in options.items() if isinstance(value, _PLAIN)}

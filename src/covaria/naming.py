"""How a method and its options are written as text: `mser` or `mser(delta=0.1)`.

Detectors, descriptors and measures share this form, in Python and in the commands.
"""

import ast
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

from covaria.errors import CovariaError, look_up, require

CLASSIC = "classic:"
"""Before a name, this asks for the method as its paper has it."""

_CONSTANTS = {"true": True, "false": False, "none": None}


def named_method(
    kind: str,
    text: str,
    classes: Mapping[str, str],
    package: ModuleType,
    classics: Mapping[str, str] | None = None,
    **options: Any,
) -> Any:
    """Return the method that a text stands for.

    Args:
        kind: What messages call it, such as "detector".
        text: A name, perhaps with options in brackets.
        classes: For each name, the name of its class in `package`, which imports it on first use.
        package: Also holds the classes that an option's value may name.
        classics: For each name, the text that `classic:NAME` stands for.
        options: Further options, beside those in the text.
    """
    name, written = split_options(text, package)
    if classics and name.startswith(CLASSIC):
        known = {CLASSIC + published: preset for published, preset in classics.items()}
        name, preset_options = split_options(look_up(kind, name, known), package)
        written = preset_options | written
    method_class = getattr(package, look_up(kind, name, classes))
    return with_options(method_class, f"the {kind} {name!r}", written | options)


def split_options(text: str, package: ModuleType | None = None) -> tuple[str, dict[str, Any]]:
    """Return the name and the options of `name(option=value, ...)`. No code is run."""
    name, bracket, rest = text.partition("(")
    if not bracket:
        return name.strip(), {}
    try:
        return name.strip(), _options_of(ast.parse(f"_({rest}", mode="eval").body, package)
    except CovariaError:
        raise
    except (SyntaxError, ValueError, TypeError) as error:
        form = f"{name.strip()}(option=value, ...)"
        raise CovariaError(f"cannot read the options in {text!r}; write {form}") from error


def split_list(text: str, separator: str) -> list[str]:
    """Return the parts of a text between the separators that stand outside any brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def changed_options(method: Any) -> dict[str, Any]:
    """Return the options of a method that differ from its defaults."""
    defaults = _defaults_of(method.__class__)
    values = {name: getattr(method, name) for name in defaults}
    return {name: value for name, value in values.items() if value != defaults[name]}


def options_text(options: Mapping[str, Any]) -> str:
    """Return options as they stand between a name's brackets, the same for 2 and 2.0."""
    return ", ".join(f"{name}={_value_text(options[name])}" for name in sorted(options))


def _value_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_value_text, value))}]"
    plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
    return f"{plain:.7g}" if isinstance(plain, float) else repr(plain)


@lru_cache(maxsize=256)
def _defaults_of(method_class: Any) -> dict[str, Any]:
    """Each option's default, or `MISSING`."""
    options = fields(method_class) if is_dataclass(method_class) else ()
    return {option.name: _default_of(option) for option in options if option.init}


def _default_of(option: Field[Any]) -> Any:
    return option.default if option.default_factory is MISSING else option.default_factory()


def with_options(method_class: Any, title: str, options: dict[str, Any]) -> Any:
    """Return the class's method with these options. `title` is what messages call it."""
    known = _defaults_of(method_class)
    for option in options:
        choices = f"choose from {', '.join(known)}" if known else "it has none"
        require(option in known, f"{title} has no option {option!r}; {choices}")
    try:
        return method_class(**options)
    except TypeError as error:  # such as a word where a number is compared
        raise CovariaError(f"{title} cannot take {options_text(options)}") from error


def _options_of(call: ast.expr, package: ModuleType | None) -> dict[str, Any]:
    if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
        raise ValueError("every option needs a name")
    return {str(option.arg): _value_of(option.value, package) for option in call.keywords}


def _value_of(node: ast.expr, package: ModuleType | None) -> Any:
    if isinstance(node, ast.Name):  # A word needs no quotes, which a shell would take away.
        return _CONSTANTS.get(node.id.lower(), node.id)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        record = getattr(package, node.func.id, None)  # such as ShapeAdaptation(...)
        require(is_dataclass(record), f"{node.func.id} is not a record of options")
        return with_options(record, node.func.id, _options_of(node, package))
    return ast.literal_eval(node)

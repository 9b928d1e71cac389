"""Libraries that the base install lacks."""

from importlib import import_module
from typing import Any

from covaria.errors import CovariaError


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or say which of Covaria's extras brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        advice = f"install Covaria's extra [{extra}], or run: pip install {module}"
        raise CovariaError(f"this needs {module} ({error}); {advice}") from error

"""Libraries that the base install lacks."""

from importlib import import_module
from typing import Any

from covaria.errors import CovariaError
from covaria.runtime.stopping import reinstall_handlers


def import_extra(module: str, extra: str) -> Any:
    """Return a module, or say which of Covaria's extras brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        advice = f"install Covaria's extra [{extra}], or run: pip install {module}"
        raise CovariaError(f"this needs {module} ({error}); {advice}") from error
    finally:
        reinstall_handlers()

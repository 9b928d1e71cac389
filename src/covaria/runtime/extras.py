"""Libraries that the base install lacks."""

from importlib import import_module
from typing import Any

from covaria.errors import CovariaError
from covaria.runtime.stopping import reinstall_handlers

# The packages that pip knows under another name than Python does.
PACKAGES = {"cv2": "opencv-python-headless", "skimage.data": "scikit-image"}


def import_extra(module: str, extra: str) -> Any:
    """Return a module, or say which of Covaria's extras brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = PACKAGES.get(module, module)
        advice = f"install Covaria's extra [{extra}], or run: pip install {package}"
        raise CovariaError(f"this needs {module} ({error}); {advice}") from error
    finally:
        reinstall_handlers()

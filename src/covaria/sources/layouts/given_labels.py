"""Labels that come as arrays or as class numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.errors import require
from covaria.sources.labels import class_names, label_array


def one_label_each(labels: Any, count: int) -> list[str]:
    """The classes of (n,) labels, of a column (n, 1), or of one-hot rows."""
    values = label_array(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2:
        is_one_hot = np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()
        require(is_one_hot, "each image must have one label, not several")
        values = values.argmax(axis=1)
    names = class_names(values)
    require(len(names) == count, f"{count:,} images need as many labels, not {len(names):,}")
    return names


def numbered_classes(labels: Sequence[str], names: Sequence[str], source: str) -> list[str]:
    """The names that whole numbers stand for. Hugging Face marks a missing label with −1."""
    known = {str(number): name for number, name in enumerate(names)} | {"-1": "", "": ""}
    unknown = next((label for label in labels if label not in known), None)
    require(unknown is None, f"{source} has the label {unknown}, but {len(names)} class names")
    return [known[label] for label in labels]

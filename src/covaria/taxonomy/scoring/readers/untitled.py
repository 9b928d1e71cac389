"""Predictions that NumPy saved as one array, with no titles to say what its columns are."""

import logging
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers, read_table
from covaria.files.tables.decimals import NUMBER
from covaria.files.tables.reading import table_of_arrays
from covaria.taxonomy.scoring.numbering import Numbering


def bare_array(table: Table, source: Any) -> Array | None:
    """The table's values, if it is one array or a text file of nothing but numbers."""
    if table.arrays:
        columns = [title for title in table.header if title not in headers.CLASS_LIST]
        return table.arrays[columns[0]] if len(columns) == 1 else None
    if hasattr(source, "iloc") or not all(map(NUMBER.fullmatch, table.header)):
        return None
    if table.header == [str(at) for at in range(len(table.header))]:
        # pandas calls columns without names 0, 1, 2 and so on. But 0,1 may also be an example.
        require(len(table.header) > 2, f"{table.name} needs a header, such as 'true,predicted'")
        whole = table
    else:
        whole = read_table(source, header=False)
    values = whole.numbers(range(len(whole.header)))
    return (
        values.astype(np.int64) if np.isfinite(values).all() and not (values % 1).any() else values
    )


def with_titles(table: Table, array: Array, numbering: Numbering, has_truth: bool) -> Table:
    """The array as a table, if its shape leaves one reading. A notice says which."""
    require(array.ndim <= 2, f"{table.name} must hold a table, not the shape {array.shape}")
    if not has_truth:
        return table_of_arrays(table.name, {"predicted": array})
    count = numbering.class_count
    is_whole = array.dtype.kind in "iuf" and not (array % 1).any()
    if array.shape == (count, count) and is_whole:
        classes = map(numbering.costs.name_of, numbering.listed_columns().tolist())
        reading = "a confusion matrix with the true class by row"
        columns = dict(zip(classes, array.T, strict=True))
        return _told(table, reading, {"true \\ predicted": np.array(list(columns)), **columns})
    if array.ndim == 2 and array.shape[1] == count + 1 and array.dtype.kind == "f":
        if not (array[:, 0] % 1).any():
            columns = {"true": array[:, 0], "probabilities": array[:, 1:]}
            return _told(table, "the true label and then a score for each class", columns)
    elif array.ndim == 2 and 2 in array.shape and (is_whole or array.dtype.kind in "US"):
        true, predicted = array.T if array.shape[1] == 2 else array
        return _told(
            table, "true and then predicted labels", {"true": true, "predicted": predicted}
        )
    raise CovariaError(
        f"{table.name} has the shape {array.shape} and no true labels; give them with --truth, "
        "or save the arrays 'true' and 'predicted' in one .npz file"
    )


def _told(table: Table, reading: str, columns: dict[str, Array]) -> Table:
    logging.getLogger("covaria").warning(
        "%s has no titles, and is read as %s.", table.name, reading
    )
    return table_of_arrays(table.name, columns)

"""True labels that lie in a table of their own."""

import logging

import numpy as np

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.labels import listed
from covaria.taxonomy.scoring.readers.columns import Columns
from covaria.taxonomy.scoring.readers.labels import Labels


def joined_truth(table: Table, columns: Columns, truth: Table, title: str | None) -> Labels:
    """The true label of each row of `table`, from another table."""
    titles = (*headers.TRUTH, *headers.LABEL, *headers.LABEL_NUMBER)
    column = truth.column(titles) if title is None else truth.column_called(title)
    if column is None and truth.arrays and len(truth.header) == 1:
        column = 0
    if column is None:
        raise CovariaError(f"{truth.name} needs a column 'true'; name it with --true-column")
    labels = Labels.of_cells(*truth.coded(column), is_truth=True, where=truth.where)
    key = None
    if columns.identifier is not None:
        own_title = headers.title_key(table.header[columns.identifier])
        key = truth.column(
            (own_title, *(headers.PATH if own_title in headers.PATH else headers.ID))
        )
    if columns.identifier is None or key is None:
        require(
            len(truth) == len(table),
            f"{table.name} has {len(table):,} rows and {truth.name} {len(truth):,}, "
            "and they share no column 'id' or 'path'",
        )
        return labels
    row_of = {name: row for row, name in enumerate(truth.texts(key))}
    require(len(row_of) == len(truth), f"{truth.name} has two rows of one {truth.header[key]!r}")
    names = table.texts(columns.identifier)
    unknown = [name for name in names if name not in row_of]
    require(not unknown, f"{truth.name} has no label for {listed(unknown)}")
    if unanswered := sorted(row_of.keys() - set(names)):
        logging.getLogger("covaria").warning("%s lacks %s.", table.name, listed(unanswered))
    rows = np.array([row_of[name] for name in names])
    used, codes = np.unique(labels.codes[rows], return_inverse=True)
    texts = [labels.texts[code] for code in used]
    return Labels.of_cells(codes, texts, True, lambda row: truth.where(rows[row]))

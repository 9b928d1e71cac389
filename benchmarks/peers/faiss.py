"""faiss's exact search."""

import faiss
import numpy as np


def matches(a, b, ratio, mutual):
    """The rows of `a` that pass the ratio test, of two float arrays."""

    def passing(queries, candidates):
        squares, nearest = faiss.knn(queries, candidates, 2)
        return np.where(squares[:, 0] <= ratio**2 * squares[:, 1], nearest[:, 0], -1)

    partners = passing(a, b)
    rows = np.flatnonzero(partners >= 0)
    # As in Covaria, only the partners of passing rows are searched the other way.
    return rows[passing(b[partners[rows]], a) == rows] if mutual else rows

"""The verified pairs of a run. Their matches wait on disk until the tracks are known."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from covaria.arrays import Array

_MATCH = np.dtype((np.int32, 2))


class Edge(NamedTuple):
    """Two images that overlap, by their numbers, and where their matches lie in the file."""

    a: int
    b: int
    length: int
    offset: int


class MatchFile:
    """Matches that are appended to a temporary file.

    Attributes:
        edges: One for each pair, in the order in which they came.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, 0
        self.edges: list[Edge] = []

    def add(self, a: int, b: int, pairs: Array) -> None:
        """Keep the (k, 2) row numbers of two images' matches."""
        self.edges.append(Edge(a, b, len(pairs), self._size))
        self._file.seek(self._size)
        self._size += self._file.write(pairs.astype(_MATCH.base).tobytes())

    def read(self, edge: Edge) -> Array:
        """Return what `add` was given."""
        self._file.seek(edge.offset)
        return np.frombuffer(self._file.read(edge.length * _MATCH.itemsize), _MATCH)

    def strongest_first(self) -> Iterator[tuple[int, int, Array]]:
        """Yield each pair of images with its matches."""
        for edge in sorted(self.edges, key=lambda edge: (-edge.length, edge.a, edge.b)):
            yield edge.a, edge.b, self.read(edge)

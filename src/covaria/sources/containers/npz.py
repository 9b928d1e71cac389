"""An array of images inside an .npz file, read a row at a time."""

import math
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.reading import stored_pixels
from covaria.sources.containers.open_files import LARGEST_ITEM, FileContainer, reading


class Header(NamedTuple):
    """What an .npy file says about its array."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


def read_headers(path: Path) -> dict[str, Header]:
    """The header of each array of an .npz file. No array is read."""
    headers = {}
    with reading(path), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    headers[name.removesuffix(".npy")] = _header(file)
    return headers


class NpzImages(FileContainer):
    """The rows of one array."""

    def __init__(self, path: Path, array: str) -> None:
        super().__init__(path)
        self._member = f"{array}.npy"

    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], Array]:
        file = stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(self._member))
        shape, fortran_order, dtype = _header(file)
        if fortran_order:  # Each image is spread over the whole array.
            whole = np.frombuffer(file.read(), dtype).reshape(shape, order="F")
            return lambda row: stored_pixels(whole[row])
        start, row_bytes = file.tell(), math.prod(shape[1:]) * dtype.itemsize
        require(row_bytes <= LARGEST_ITEM, f"an image of the shape {shape[1:]} is too large")

        def fetch(row: int) -> Array:
            file.seek(start + row * row_bytes)
            return stored_pixels(np.frombuffer(file.read(row_bytes), dtype).reshape(shape[1:]))

        return fetch


def _header(file: IO[bytes]) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        return Header(*np.lib.format.read_array_header_1_0(file))
    return Header(*np.lib.format.read_array_header_2_0(file))

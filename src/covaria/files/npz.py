"""The one reader of NumPy's .npz files. Nothing is unpickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike

# What zipfile, zlib and NumPy's parser of headers raise for damaged bytes.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError, TokenError


@contextmanager
def open_npz(path: PathLike, content: bytes | None = None) -> Iterator[Mapping[str, Array]]:
    """Yield the file's arrays by name. Each is read when it is asked for.

    Damage, a missing array, and a `ValueError` or `TypeError` in the block all become one
    `CovariaError`, "cannot read PATH: ...". `content` is the file's bytes, if they are at hand.
    """
    try:
        file = Path(path).open("rb") if content is None else io.BytesIO(content)  # noqa: SIM115
        with file, np.lib.npyio.NpzFile(file) as arrays:
            yield arrays
    except _DAMAGE as error:
        raise CovariaError(f"cannot read {path}: it is damaged, or no .npz file") from error
    except KeyError as error:
        raise CovariaError(f"cannot read {path}: {error.args[0]}") from error
    except OSError as error:
        raise CovariaError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, TypeError) as error:
        pickled = "allow_pickle" in str(error)
        reason = "it holds Python objects; save text with .astype(str)" if pickled else error
        raise CovariaError(f"cannot read {path}: {reason}") from error


def stored_version(arrays: Mapping[str, Array], key: str, newest: int, content: str) -> int:
    """The format's version, from 1 to `newest`. A file without `key` holds no such `content`."""
    require(key in arrays, f"it holds no {content}")
    version = arrays[key].tolist()
    known = version in range(1, newest + 1)
    require(known, f"it has format version {version}; this Covaria reads up to {newest}")
    return int(version)


def npz_kind(name: str, *keys: str) -> FileKind:
    """The kind of the .npz files that hold all these arrays."""

    def recognises(path: Path) -> bool:
        with open_npz(path) as arrays:
            return set(keys) <= set(arrays)

    return FileKind(name, recognises)

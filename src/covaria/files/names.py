"""Names of any characters and any length, in text and on disk."""

import os
import re
import zlib

_LONGEST_NAME = 255  # bytes, on all common file systems
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def as_unicode(text: str) -> str:
    r"""Text that UTF-8 can hold. A file name's stray byte, such as E9, is spelt `\udce9`.

    Python and JSON use the same spelling. `from_unicode` takes it back.
    """
    return text.encode(errors="backslashreplace").decode()


def from_unicode(text: str) -> str:
    """The text that `as_unicode` was given."""
    return _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), text)


def with_ending(name: str, ending: str) -> str:
    """`name + ending`. If no file can have so long a name, a hash stands for its last letters."""
    folder, slash, stem = name.rpartition("/")
    if len(os.fsencode(stem + ending)) > _LONGEST_NAME:
        ending = f"~{zlib.crc32(os.fsencode(stem)):08x}{ending}"
        while len(os.fsencode(stem + ending)) > _LONGEST_NAME:
            stem = stem[:-1]
    return folder + slash + stem + ending

"""What COLMAP has no column for: which descriptor an image has, and which file it came from.

The notes are rows of `sqlite_sequence`, SQLite's table of counters. Every COLMAP database has
it, SQLite lets programs write to it and ignores rows that name no table, and COLMAP never reads
it. So the notes travel with the file, and its schema stays as it is.
"""

import json
import zlib
from dataclasses import asdict, dataclass

import numpy as np

from covaria.arrays import Array
from covaria.formats.colmap.schema import Tables
from covaria.formats.implied_identity import implied_identity
from covaria.identity import DescriptorIdentity

_PREFIX = "covaria note 1, image "  # 1 is the format's version.

_ENOUGH_ROWS = 50
_SIFT_CLIP = 100  # a little under 0.2 · 512
_WIDEST_ROOTSIFT_PLATEAU = 12  # elements


@dataclass(frozen=True)
class Note:
    """One image's note.

    Attributes:
        identity: Of its descriptors, as JSON.
        checksum: Of its file.
        keypoints: A checksum of its keypoints. If another program replaces them, the note is void.
    """

    identity: str
    checksum: str | None
    keypoints: int


class Notes:
    """The notes of a database."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        rows = tables.run(
            "SELECT name, seq FROM sqlite_sequence WHERE name GLOB ?", [_PREFIX + "*"]
        )
        self._texts = dict(rows.fetchall())

    def read(self, image_id: int) -> Note | None:
        """Return an image's note, if it has one that still holds."""
        try:
            note = Note(**json.loads(self._texts[f"{_PREFIX}{image_id}"]))
        except (KeyError, TypeError, ValueError):
            return None
        return note if note.keypoints == self._keypoints_checksum(image_id) else None

    def write(
        self, image_id: int, identity: DescriptorIdentity | None, checksum: str | None
    ) -> None:
        """Write the note of an image whose keypoints have been written."""
        known = identity or DescriptorIdentity()
        note = Note(known.to_json(), checksum, self._keypoints_checksum(image_id))
        key, text = f"{_PREFIX}{image_id}", json.dumps(asdict(note))
        if key in self._texts:
            self._tables.run("DELETE FROM sqlite_sequence WHERE name = ?", [key])
        self._tables.run("INSERT INTO sqlite_sequence VALUES (?, ?)", [key, text])
        self._texts[key] = text

    def _keypoints_checksum(self, image_id: int) -> int:
        row = self._tables.one("SELECT data FROM keypoints WHERE image_id = ?", image_id)
        return zlib.crc32((row and row[0]) or b"")


def identity_of_values(descriptors: Array) -> DescriptorIdentity:
    """Return the kind of (n, 128) SIFT bytes that have no note. It is unknown for too few.

    Clipping leaves a plateau of equal largest elements in nearly every vector. Plain SIFT is
    clipped at 0.2 and then lengthened, so no plateau lies below that. Square roots lower most
    plateaus, and DSP-SIFT's lower clip widens them from about 7 elements to about 19.
    """
    heights = descriptors.max(axis=1)
    widths = (descriptors == heights[:, None]).sum(axis=1)
    clipped = (widths > 2) & (heights > 0)
    if clipped.sum() < _ENOUGH_ROWS:
        return DescriptorIdentity()
    if np.quantile(heights[clipped], 0.02) >= _SIFT_CLIP:
        return implied_identity("sift")
    is_wide = np.median(widths[clipped]) > _WIDEST_ROOTSIFT_PLATEAU
    return implied_identity("dsp-sift" if is_wide else "rootsift")

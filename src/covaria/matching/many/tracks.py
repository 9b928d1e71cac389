"""Join matches into tracks: the keypoints that show one point, at most one in each image."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel


class Tracks:
    """Sets of keypoints. Keypoints are numbered through all images, end to end.

    Attributes:
        starts: The number of each image's first keypoint, and then the total.
        track_of: For each keypoint, the number of one keypoint that stands for its track.
        matches: For each keypoint, how many of its matches lie within its track.
    """

    def __init__(self, counts: list[int]) -> None:
        self.starts = np.cumsum([0, *counts])
        self.track_of = np.arange(self.starts[-1], dtype=np.int32)
        self.matches = np.zeros(self.starts[-1], np.int32)
        self._next = self.track_of.copy()  # Each track is a ring.
        self._image_of = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self._is_seen = np.zeros(len(counts), np.bool_)

    def of_image(self, image: int) -> slice:
        """Return the numbers of an image's keypoints."""
        return slice(self.starts[image], self.starts[image + 1])

    def numbers(self, a: int, b: int, pairs: Array) -> Array:
        """Return the keypoints' numbers for (k, 2) rows in the images `a` and `b`."""
        return pairs + self.starts[[a, b]]

    def join(self, a: int, b: int, pairs: Array) -> None:
        """Add matches, but none that would give a track two keypoints in one image.

        The earlier of two such matches wins, so give the most trusted pairs of images first.
        """
        numbers = np.ascontiguousarray(self.numbers(a, b, pairs))
        _join(numbers, self.track_of, self._next, self._image_of, self._is_seen, self.matches)


@kernel
def _join(
    pairs: Array, track_of: Array, following: Array, image_of: Array, is_seen: Array, matches: Array
) -> None:
    for first, second in pairs:
        if track_of[first] != track_of[second]:
            first_length, _ = _mark(first, following, image_of, is_seen, True)
            second_length, shares_an_image = _mark(second, following, image_of, is_seen, False)
            _mark(first, following, image_of, is_seen, False)
            if shares_an_image:
                continue
            is_first_shorter = first_length < second_length
            member, track = (first, second) if is_first_shorter else (second, first)
            for _ in range(min(first_length, second_length)):
                track_of[member] = track_of[track]
                member = following[member]
            following[first], following[second] = following[second], following[first]
        matches[first] += 1
        matches[second] += 1


@inline
def _mark(
    start: int, following: Array, image_of: Array, is_seen: Array, value: bool
) -> tuple[int, bool]:
    """Set the flag of each image of a track. Returns its length, and whether any flag was set."""
    member, length, was_seen = np.int64(start), 0, False
    while length == 0 or member != start:
        was_seen |= is_seen[image_of[member]]
        is_seen[image_of[member]] = value
        member = following[member]
        length += 1
    return length, was_seen

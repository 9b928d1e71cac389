"""The frames of a video that a reconstruction needs: sharp ones, spaced by the camera's motion."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.matching.filtering import filter_matches
from covaria.matching.neighbours import match
from covaria.runtime.extras import import_extra
from covaria.runtime.progress import Progress, silent

# Of the frames that have moved this far from the last chosen one, the sharpest is chosen next.
_LEAST_MOTION, _MOST_MOTION = 0.03, 0.06  # as shares of the longer side
_MOVING_SHARE = 0.75  # An orbit keeps its centre still, so the motion is this quantile.
_PARALLAX_WEIGHT = 4  # It changes how things look, which a shift does not.
_FEWEST_MATCHES = 10
_TRACKING = Extraction(max_features=300, max_size=400)

_JUDGED_SIDE = 960  # pixels: sharpness is measured on a copy of at most this size
_RECENT_FRAMES = 5
_BLURRED_SHARE = 0.4  # of the best recent sharpness
_JPEG_QUALITY = 95


class ChosenFrames(NamedTuple):
    """What `write_frames` did.

    Attributes:
        names: The files that it wrote. Each bears its frame's number.
        decoded: How many frames it looked at.
        damage: A sentence if some of the video could not be decoded.
    """

    names: list[str]
    decoded: int
    damage: str | None


@dataclass
class _Frame:
    number: int
    decoded: Any  # PyAV's

    @cached_property
    def grey(self) -> Array:
        width, height = self.decoded.width, self.decoded.height
        scale = min(_JUDGED_SIDE / max(width, height), 1)
        size = math.ceil(scale * width), math.ceil(scale * height)
        return np.array(self.decoded.reformat(*size, "gray", interpolation="AREA").to_ndarray())

    @cached_property
    def sharpness(self) -> float:
        """The energy of second differences, in the direction that has less: shake blurs one."""
        grey = self.grey.astype(np.float32)
        if min(grey.shape) < 3:
            return 0.0
        return min(float(np.square(np.diff(grey, 2, axis)).mean()) for axis in (0, 1))

    @cached_property
    def features(self) -> Features:
        return _TRACKING.features_of(self.grey)

    def motion_from(self, other: "_Frame") -> float:
        """As a share of the longer side. It is infinite where the frames have little in common."""
        a, b = other.features, self.features
        if not len(b):
            return 0.0  # A blank frame is never worth choosing.
        pairs = filter_matches(a, b, match(a, b, ratio=None)).pairs
        if len(pairs) < _FEWEST_MATCHES:
            return math.inf
        # As complex numbers, a turn, a zoom and a shift are one line. Parallax is what it leaves.
        before, after = a.centres[pairs[:, 0]] @ [1, 1j], b.centres[pairs[:, 1]] @ [1, 1j]
        terms = np.column_stack([before, np.ones(len(before))])
        parallax = after - terms @ np.linalg.lstsq(terms, after)[0]
        motions = np.abs([after - before, _PARALLAX_WEIGHT * parallax])
        return float(np.quantile(motions, _MOVING_SHARE, axis=1).max()) / max(self.grey.shape)


def write_frames(video: Path, folder: Path, progress: Progress = silent) -> ChosenFrames:
    """Write the chosen frames into a folder as JPEG files, turned as a player shows them."""
    av = import_extra("av", "video")
    try:
        # A playlist may name addresses, which must not be opened.
        options = {"protocol_whitelist": "file"}
        container = av.open(str(video.absolute()), options=options)
    except (av.FFmpegError, OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise CovariaError(f"cannot read {video} as a video: {reason}") from error
    with container:
        require(container.streams.video, f"{video} holds no video")
        decoder = _Decoder(av, container, progress)
        folder.mkdir(parents=True, exist_ok=True)
        names = []
        for frame in _chosen(decoder.frames()):
            names.append(f"frame{frame.number:06}.jpg")
            decoder.picture(frame).save(folder / names[-1], quality=_JPEG_QUALITY)
        require(decoder.count, f"cannot read {video} as a video: no frame of it can be decoded")
        return ChosenFrames(names, decoder.count, decoder.damage(video))


def _chosen(frames: Iterable[_Frame]) -> Iterator[_Frame]:
    recent: deque[float] = deque(maxlen=_RECENT_FRAMES)
    anchor = best = None  # the last chosen frame, and the sharpest that may follow it
    limit = _LEAST_MOTION  # Before the first choice, the anchor is the video's start.
    for frame in frames:
        recent.append(frame.sharpness)
        least_sharpness = _BLURRED_SHARE * max(recent)
        if frame.sharpness <= least_sharpness:
            continue
        if anchor is None:
            anchor = best = frame
            continue
        motion = frame.motion_from(anchor)
        if best is not None and motion > limit:
            if best.sharpness > least_sharpness:
                yield best
                anchor, motion = best, frame.motion_from(best)
            best, limit = None, _MOST_MOTION
        is_candidate = motion >= _LEAST_MOTION or limit == _LEAST_MOTION
        if is_candidate and (best is None or frame.sharpness > best.sharpness):
            best = frame
    if best is not None:
        yield best


class _Decoder:
    """Goes on past the parts of a video that are damaged."""

    def __init__(self, av: Any, container: Any, progress: Progress) -> None:
        self._error, self._container, self._progress = av.FFmpegError, container, progress
        self._stream = container.streams.best("video")
        seconds = (container.duration or 0) / av.time_base
        self._expected = self._stream.frames or round(seconds * (self._stream.average_rate or 0))
        self.count = self._packets = self._faults = 0

    def frames(self) -> Iterator[_Frame]:
        number = 0
        for number, decoded in enumerate(self._decoded(), 1):
            self._progress("Choosing frames", number, max(self._expected, number + 1))
            if decoded.is_corrupt:
                self._faults += 1
            else:
                self.count += 1
                yield _Frame(number - 1, decoded)
        if number:
            self._progress("Choosing frames", number, number)

    def _decoded(self) -> Iterator[Any]:
        try:
            for packet in self._container.demux(self._stream):
                self._packets += 1
                try:
                    yield from packet.decode()
                except self._error:
                    self._faults += 1
        except self._error:  # The container itself is cut short.
            self._faults += 1

    def picture(self, frame: _Frame) -> Image.Image:
        """With square pixels, and upright."""
        width = round(frame.decoded.width * (self._stream.sample_aspect_ratio or 1))
        picture: Image.Image = frame.decoded.to_image(width=width)
        return picture.rotate(90 * round(frame.decoded.rotation / 90), expand=True)

    def damage(self, video: Path) -> str | None:
        if not self._faults and self._packets >= self._stream.frames:
            return None
        of_all = f" of about {self._expected:,}" if self._expected > self.count else ""
        return f"{video.name} is damaged; {self.count:,}{of_all} frames could be decoded."

"""The passes for other light, seasons and sensors, in which shapes and orientations are unsure.

Regions stay circles, all at one orientation, on an image whose contrast is levelled. Beside SIFT,
they get a form of it that is blind to the sign of contrast: opposite directions share a bin.
Few nearest neighbours are right here, so the search for support reaches far.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.base import describe_frames
from covaria.descriptors.histograms.normalisation import normalised_bytes
from covaria.descriptors.histograms.sift import RootSift, sift_histograms
from covaria.detectors.blobs.hessian import HessianAffine
from covaria.extraction.stages import detect
from covaria.imaging.scene import Scene
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.maps import maps_between, transformed
from covaria.matching.local.support import Agreement, count_support
from covaria.matching.neighbours import nearest_neighbours
from covaria.matching.passes.views import levelled, reduced_view
from covaria.matching.side import Side

_DETECTOR = HessianAffine(threshold=1e-5, adaptation=None, discount=False)
_MOST_PIXELS = 700_000
_DOUBLED_PIXELS = 200_000  # A smaller image has too few regions unless it is doubled.
_REGIONS = 6000
_TURNED_REGIONS = 1000
_TURNS = 6  # in half a circle
_AGREEMENT = Agreement(neighbours=100, map=0.5, least_distance=8.0)
_MATCHES_KEPT = 250


class _UnsignedSift(RootSift):
    """64 bytes: RootSIFT in which a gradient and its opposite count alike."""

    def of_patches(self, patches: Array) -> Array:
        histograms = sift_histograms(patches).reshape(-1, 16, 8)
        folded = histograms[:, :, :4] + histograms[:, :, 4:]
        return normalised_bytes(folded.reshape(-1, 64), self.clip, root=True)


_SIGNED, _UNSIGNED = RootSift(), _UnsignedSift()


class _Described(NamedTuple):
    frames: Array  # in the original's pixels
    vectors: Array


class Circles:
    """One image's circular regions, strongest first."""

    def __init__(self, side: Side) -> None:
        view = reduced_view(side, _MOST_PIXELS)
        self._scene: Scene = levelled(view)
        self._to_original = view.to_original
        detector = replace(_DETECTOR, doubled=view.grey.size < _DOUBLED_PIXELS)
        found = detect(self._scene, detector, max_features=_REGIONS, mask=view.allowed)
        self._frames = found.frames

    def described(
        self, methods: Sequence[RootSift], count: int = _REGIONS, angle: float = 0.0
    ) -> list[_Described]:
        """The first regions, turned by an angle, as each method describes them."""
        cos, sin = math.cos(angle), math.sin(angle)
        frames = self._frames[:count] @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        in_original = transformed(frames, self._to_original)
        vectors = describe_frames(methods, self._scene.scale_space, frames)
        return [_Described(in_original, of_method) for of_method in vectors]


def upright_matches(a: Circles, b: Circles) -> Correspondences:
    """The best supported matches with and without the sign of contrast, if no image is turned."""
    methods = _SIGNED, _UNSIGNED
    ranked = list(map(_ranked, a.described(methods), b.described(methods)))
    return _best_first(ranked, len(methods) * _MATCHES_KEPT)


def turned_matches(a: Circles, b: Circles) -> Correspondences:
    """The best supported matches without the sign of contrast, over all turns of `b`."""
    (first,), ranked = a.described([_UNSIGNED], _TURNED_REGIONS), []
    for turn in range(_TURNS):
        (second,) = b.described([_UNSIGNED], _TURNED_REGIONS, turn * math.pi / _TURNS)
        if turn:
            ranked.append(_ranked(first, second))
        # Half a circle more only reverses the order of the cells.
        reversed_cells = second.vectors.reshape(-1, 16, 4)[:, ::-1].reshape(-1, 64)
        ranked.append(_ranked(first, _Described(second.frames * [-1, -1, 1], reversed_cells)))
    return _best_first(ranked, _MATCHES_KEPT)


def _ranked(a: _Described, b: _Described) -> tuple[Correspondences, Array]:
    """Of the nearest neighbours in either direction, the best supported, with their scores."""
    forward = nearest_neighbours(a.vectors, b.vectors).index
    backward = nearest_neighbours(b.vectors, a.vectors).index
    from_a, from_b = np.flatnonzero(forward >= 0), np.flatnonzero(backward >= 0)
    from_b = from_b[forward[backward[from_b]] != from_b]  # The others are mutual, and known.
    frames_a = a.frames[np.concatenate([from_a, backward[from_b]])]
    frames_b = b.frames[np.concatenate([forward[from_a], from_b])]

    matches = frames_a[:, :, 2], frames_b[:, :, 2], maps_between(frames_a, frames_b)
    # In the second round, a neighbour counts for more if it is well supported itself.
    scores = count_support(*matches, _AGREEMENT, np.sqrt(count_support(*matches, _AGREEMENT)))
    best = np.argsort(-scores, kind="stable")[: min(_MATCHES_KEPT, np.count_nonzero(scores))]
    return Correspondences.of_regions(frames_a[best], frames_b[best]), scores[best]


def _best_first(ranked: list[tuple[Correspondences, Array]], count: int) -> Correspondences:
    parts, scores = zip(*ranked, strict=True)
    return Correspondences.joined(parts)[np.argsort(-np.concatenate(scores), kind="stable")[:count]]

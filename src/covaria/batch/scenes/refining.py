"""Give each keypoint the one position that agrees with all its matches.

Each track has a reference: the keypoint with the most matches, which sees the surface most as the
others do. It stays where it is. A first pass over the images cuts a template at each reference,
and a second aligns the track's other keypoints with it. The templates wait on disk in between.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.batch.images import decoded_key, room_for_images
from covaria.errors import CovariaError
from covaria.features import determinants
from covaria.files.drafts import require_room
from covaria.formats.exif import Exif
from covaria.formats.store import Store
from covaria.imaging.codecs.base import Draft, upright
from covaria.imaging.decoding import open_image
from covaria.imaging.scene import Scene
from covaria.matching.local.maps import as_frames, resizing_map, transformed
from covaria.matching.many.templates import TEMPLATE, align_templates, cut_templates, is_aligned
from covaria.matching.many.tracks import Tracks
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.tasks import Workers

VERSION = 2
"""Raise it when templates or aligned positions change. The cache keys on it."""

_LARGEST_VARIANCE = 0.8  # in pixels² of the copy that was searched
_STEP_PER_RADIUS = 1 / 16  # A large region has little fine detail, so its window grows.
_CUTTING_SHARE = 0.3  # of the time


class _Task(NamedTuple):
    """Windows in one image's stored pixels, with the templates to align if they are known."""

    path: Path
    max_size: int | None
    windows: Array
    templates: Array | None = None


class _References(NamedTuple):
    """The tracks that have a keypoint to move, in the order of their references."""

    keypoints: Array
    steps: Array  # from sample to sample of the template, in radii of a keypoint's region
    place_of: Array  # for each keypoint, its track's place among these, or −1


class Refiner(NamedTuple):
    """The images of a run, and how to work on them.

    Attributes:
        movable: For each image, whether its keypoints may move. Other keypoints stay.
        report: Is told the share of the work that is done.
    """

    store: Store
    names: list[str]
    movable: Array
    max_size: int | None
    workers: Workers
    report: Callable[[float], None]
    cache: Cache | None

    def refine(self, tracks: Tracks, scratch: Path) -> Array:
        """Move the store's keypoints. Returns for each whether it failed to align."""
        has_failed = np.zeros(len(tracks.track_of), bool)
        references = self._references(tracks)
        if not len(references.keypoints):
            return has_failed
        templates = _array_on_disk(scratch / "templates", len(references.keypoints))
        self._cut(tracks, references, templates)

        def followers(image: int) -> tuple[Array, Array]:
            keypoints = tracks.of_image(image)
            places = references.place_of[keypoints]
            numbers = np.arange(keypoints.start, keypoints.stop)
            rows = np.flatnonzero((places >= 0) & (references.keypoints[places] != numbers))
            return rows, places[rows]

        def task(image: int) -> _Task:
            rows, places = followers(image)
            cut = self._task(image, rows, references.steps[places])
            return cut._replace(templates=np.array(templates[places]))

        images = [at for at in np.flatnonzero(self.movable).tolist() if len(followers(at)[0])]
        aligned = self._map(_aligned, map(task, images))
        for done, (image, centres) in enumerate(zip(images, aligned, strict=True), 1):
            rows, _ = followers(image)
            is_found = np.isfinite(centres[:, 0])
            self.store.move_keypoints(self.names[image], rows[is_found], centres[is_found])
            has_failed[tracks.starts[image] + rows[~is_found]] = True
            self.report(_CUTTING_SHARE + (1 - _CUTTING_SHARE) * done / len(images))
        return has_failed

    def _references(self, tracks: Tracks) -> _References:
        members = np.flatnonzero(tracks.matches)
        is_movable = np.repeat(self.movable, np.diff(tracks.starts))
        has_movable = np.zeros(len(is_movable), bool)
        has_movable[tracks.track_of[members[is_movable[members]]]] = True
        members = members[has_movable[tracks.track_of[members]]]
        radii = np.zeros(len(tracks.track_of), np.float32)
        for image, name in enumerate(self.names):
            if tracks.matches[tracks.of_image(image)].any():
                radii[tracks.of_image(image)] = np.sqrt(determinants(self.store.frames(name)))

        # Within each track, a keypoint that cannot move comes first, and then the best connected.
        members = members[
            np.lexsort([-tracks.matches[members], is_movable[members], tracks.track_of[members]])
        ]
        is_first = np.diff(tracks.track_of[members], prepend=-1) != 0
        firsts = np.flatnonzero(is_first)
        # A step is one pixel where the region has its mean size.
        track = is_first.cumsum() - 1
        mean_radii = np.exp(np.bincount(track, np.log(radii[members])) / np.bincount(track))

        order = np.argsort(members[firsts])
        place_of = np.full(len(tracks.track_of), -1, np.int32)
        place_of[members] = np.argsort(order)[track]
        return _References(members[firsts][order], 1 / mean_radii[order], place_of)

    def _cut(self, tracks: Tracks, references: _References, templates: Array) -> None:
        bounds = np.searchsorted(references.keypoints, tracks.starts)
        images = np.flatnonzero(np.diff(bounds)).tolist()

        def task(image: int) -> _Task:
            own = slice(bounds[image], bounds[image + 1])
            rows = references.keypoints[own] - tracks.starts[image]
            return self._task(image, rows, references.steps[own])

        results = self._map(_cut, map(task, images))
        for done, (image, cut) in enumerate(zip(images, results, strict=True), 1):
            templates[bounds[image] : bounds[image + 1]] = cut
            self.report(_CUTTING_SHARE * done / len(images))

    def _task(self, image: int, rows: Array, steps: Array) -> _Task:
        frames = self.store.frames(self.names[image])[rows]
        size = self.store.image_size(self.names[image])
        steps = np.maximum(steps * _reduction(size, self.max_size), _STEP_PER_RADIUS)
        windows = as_frames(frames[:, :, :2] * steps[:, None, None], frames[:, :, 2])
        return _Task((self.store.root / self.names[image]).absolute(), self.max_size, windows)

    def _map(self, work: Callable[[_Task], Array], tasks: Iterable[_Task]) -> Iterator[Array]:
        settings = settings_key(work)

        def key_of(task: _Task) -> bytes | None:
            return decoded_key(lambda task: content_key(settings, *task), task)

        return cached_map(work, tasks, key_of, self.cache, self.workers)


def _reduction(size: tuple[int, int] | None, max_size: int | None) -> float:
    return max(max(size) / max_size, 1.0) if size and max_size else 1.0


def _array_on_disk(path: Path, count: int) -> Array:
    path.touch()
    require_room(path, count * TEMPLATE.itemsize)  # A mapped file on a full disk would crash.
    return np.memmap(path, TEMPLATE.base, "w+", shape=(count, *TEMPLATE.shape))


def _open(task: _Task) -> tuple[Scene, Array]:
    """The image, and the map from its stored pixels to the scene's."""
    scene = _scene(task.path, task.max_size)
    to_stored = Exif.read(task.path).to_stored(scene.original_size)
    return scene, resizing_map(scene.original_size, scene.size) @ np.linalg.inv(to_stored)


def _scene(path: Path, max_size: int | None) -> Scene:
    """A JPEG is decoded in grey, in half the time, also where it keeps its size."""
    with open_image(path) as file:
        if max_size and max(file.size) > max_size:
            return Scene(path, max_size=max_size)
        pixels, orientation, _ = file.decode(Draft(file.size, grey=True))
    return Scene(upright(np.atleast_3d(pixels), orientation))


def _cut(task: _Task) -> Array:
    with room_for_images([task.path]):
        try:
            scene, to_scene = _open(task)
        except CovariaError:  # An image of an earlier run may be gone. Flat templates never align.
            return np.zeros(len(task.windows), TEMPLATE)
        return cut_templates(scene.scale_space, transformed(task.windows, to_scene))


def _aligned(task: _Task) -> Array:
    """(n, 2) new centres, or NaN where a template was not found."""
    assert task.templates is not None
    with room_for_images([task.path]):
        scene, to_scene = _open(task)
        windows = transformed(task.windows, to_scene)
        aligned = align_templates(task.templates, scene.scale_space, windows)
    is_found = is_aligned(aligned) & (aligned["variance"] <= _LARGEST_VARIANCE)
    centres = aligned["frame"][:, :, 2]
    is_found &= ((centres >= 0) & (centres <= np.subtract(scene.size, 1))).all(axis=1)
    stored = transformed(aligned["frame"], np.linalg.inv(to_scene))[:, :, 2]
    return np.where(is_found[:, None], stored, np.nan)

"""Whole matchers: from two images to their matched points."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array, to_numpy
from covaria.batch.images import decoded_key, room_for_images
from covaria.benchmark.method_options import MethodOptions, options_of
from covaria.benchmark.methods import name_of
from covaria.benchmark.pairs.cameras import Camera, CameraPair
from covaria.benchmark.pairs.scoring import Found, Model
from covaria.benchmark.pairs.sets import MarkedPoints, PairSet
from covaria.benchmark.pairs.timing import timed, warm_up_once, warm_up_pictures
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import CovariaError, look_up, naming, require
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import as_descriptor, as_detector
from covaria.imaging.decoding import image_size
from covaria.matching.images import match_images
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers

_ESTIMATORS = dict.fromkeys(("poselib", "own"))
# The arguments of `match_images` that the benchmark fills.
_FROM_THE_PAIR = ("image_a", "image_b", "model", "intrinsics", "masks", "workers")
_LINE_THRESHOLD = 2.0  # `match_images`' own, in pixels
_MOST_DISTORTION = 100.0  # pixels; a fisheye's corners may lie anywhere


class Run(NamedTuple):
    """Where a run's work is kept, done and reported."""

    cache: Cache | None
    workers: Workers
    progress: Progress


class PairMethod(ABC):
    """Anything that gives the matched points of pairs of images."""

    @abstractmethod
    def find(self, pairs: PairSet, run: Run) -> Iterator[Found]:
        """Yield the matches of each pair of a set, in order."""

    @abstractmethod
    def stated_options(self) -> MethodOptions:
        """Return the options, for the results."""

    def check(self, sets: tuple[PairSet, ...]) -> None:  # noqa: B027
        """Raise an error, before any work, if the method cannot serve these sets."""

    def notes(self, sets: tuple[PairSet, ...]) -> list[str]:
        """Return what a reader must know about the method's scores on these sets."""
        return []


class _Task(NamedTuple):
    a: Path
    b: Path
    truth: CameraPair | MarkedPoints


class _WholeMatcher(PairMethod):
    """Each pair is one task."""

    def find(self, pairs: PairSet, run: Run) -> Iterator[Found]:
        settings = settings_key(self) if run.cache else None
        tasks = (_Task(pairs.folder / p.a, pairs.folder / p.b, p.truth) for p in pairs.pairs)
        key_of = partial(decoded_key, lambda task: content_key(settings, *task))
        return cached_map(self._run, tasks, key_of, run.cache, run.workers)

    def _run(self, task: _Task) -> Found:
        with naming(f"{task.a.name} with {task.b.name}"), room_for_images([task.a, task.b]):
            return self._match(task)

    @abstractmethod
    def _match(self, task: _Task) -> Found: ...


@dataclass(frozen=True)
class FunctionMatcher(_WholeMatcher):
    """A user's function from two paths to two (k, 2) arrays of points."""

    function: Callable[[Path, Path], Any]

    @property
    def name(self) -> str:
        """The function's own."""
        return name_of(self.function)

    def stated_options(self) -> MethodOptions:
        return options_of(self.function)

    def cache_identity(self) -> None:
        """None: nothing says what the function's results depend on."""

    def _match(self, task: _Task) -> Found:
        result, seconds = timed(partial(self.function, task.a, task.b), is_ours=False)
        return Found(*_matched_points(result), seconds)


@dataclass(frozen=True, init=False)
class MatchImages(_WholeMatcher):
    """`covaria.match_images` as a method. It is told each pair's model and camera matrices.

    Args:
        estimator: "poselib" fits the model to its verified points, as for every other method.
            "own" scores the model that it returns itself.
        options: Those of `match_images`, such as `effort="quick"`.
    """

    estimator: str
    options: dict[str, Any]

    name = "match_images"

    def __init__(self, *, estimator: str = "poselib", **options: Any) -> None:
        look_up("estimator", estimator, _ESTIMATORS)
        for option in options:
            look_up(f"option of {self.name}", option, _default_options())
        object.__setattr__(self, "estimator", estimator)
        object.__setattr__(self, "options", options)

    def stated_options(self) -> MethodOptions:
        return MethodOptions.against(
            _default_options(), self.options | {"estimator": self.estimator}
        )

    def cache_identity(self) -> tuple[object, ...]:
        """Return what has a version: `match_images`, and its detector and descriptor."""
        return match_images, self._extraction()

    def check(self, sets: tuple[PairSet, ...]) -> None:
        self._extraction()

    def _extraction(self) -> Extraction:
        return Extraction(
            detector=as_detector(self.options.get("detector", DEFAULT_DETECTOR)),
            descriptor=as_descriptor(self.options.get("descriptor", DEFAULT_DESCRIPTOR)),
        )

    def _match(self, task: _Task) -> Found:
        options = dict(self.options)
        if isinstance(task.truth, MarkedPoints):
            options["model"] = task.truth.model
        else:
            options |= {"model": "essential", "intrinsics": (task.truth.a.K, task.truth.b.K)}
            # It verifies with pinhole cameras, and must not drop what the lenses have moved.
            if moved := _distortion(task.truth.a, task.a) + _distortion(task.truth.b, task.b):
                options.setdefault("threshold", _LINE_THRESHOLD + moved)

        settings = settings_key(self, options["model"])
        warm_up_once(settings, partial(_warm_up, options))
        matched, seconds = timed(
            partial(match_images, task.a, task.b, **options), is_ours=settings is not None
        )
        own_model = Model(matched.matrix, matched.rotation, matched.translation)
        is_own = self.estimator == "own"
        return Found(matched.points_a, matched.points_b, seconds, own_model if is_own else None)


def _default_options() -> dict[str, Any]:
    parameters = inspect.signature(match_images).parameters
    defaults = {name: one.default for name, one in parameters.items() if name not in _FROM_THE_PAIR}
    return defaults | {"estimator": "poselib"}


def _warm_up(options: dict[str, Any]) -> None:
    """Unrelated pictures reach every pass, and related ones the final fit."""
    first, second = warm_up_pictures()
    match_images(first, second, **options)
    match_images(first, np.roll(first, 8, axis=1), **options)


def _distortion(camera: Camera, image: Path) -> float:
    """The most pixels by which a lens moves a point of a 5 × 5 grid over its image."""
    if camera.lens is None:
        return 0.0
    width, height = image_size(image)
    grid = np.dstack(np.meshgrid(np.linspace(0, width, 5), np.linspace(0, height, 5)))
    points = grid.reshape(-1, 2)
    moved = np.linalg.norm(camera.undistorted(points) - points, axis=1)
    return min(float(np.nanmax(moved)), _MOST_DISTORTION)


def _matched_points(result: Any) -> tuple[Array, Array]:
    wanted = "a matcher must return two (k, 2) arrays of points"
    if result is None:
        result = (), ()
    elif hasattr(result, "points_a"):
        result = result.points_a, result.points_b
    try:
        first, second = (to_numpy(points).astype(np.float64) for points in result)
    except (TypeError, ValueError):
        raise CovariaError(f"{wanted}, not this {type(result).__name__}") from None
    if first.size == second.size == 0:
        return np.empty((0, 2)), np.empty((0, 2))
    # OpenCV's points are (k, 1, 2), and a network's come as a batch of one.
    fits = first.shape == second.shape and first.shape[-1:] == (2,)
    require(fits, f"{wanted}, not {first.shape} and {second.shape}")
    require(np.isfinite([first, second]).all(), "the matcher's points must be finite")
    return first.reshape(-1, 2), second.reshape(-1, 2)

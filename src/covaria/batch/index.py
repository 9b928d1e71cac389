"""`ImageIndex`: from image files to a searchable index. `covaria.search` does the search."""

import logging
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from covaria.batch.extraction import extract_each
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import CovariaError, require, require_count
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.files.folders import Skipped
from covaria.files.replacing import require_replaceable
from covaria.files.writing import PathLike
from covaria.formats.store import checksum_of
from covaria.imaging.reading import ImageLike
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.search.contents import Contents, Described
from covaria.search.hits import Hit
from covaria.search.segments import Entry
from covaria.search.storage import INDEX, Stored, read_index, write_index
from covaria.sources.listing import find_sources

type Images = PathLike | Iterable[PathLike]

_IMAGES_A_STEP = 2048  # Their descriptors wait in memory, and the first step's give the words.
_SHORTLIST = 100

_logger = logging.getLogger("covaria")


class ImageIndex:
    """Finds the images that show an object. It starts empty; `build` and `load` give full ones.

    Args:
        detector, descriptor: Names, as for `extract`. The index keeps them for its queries.
        max_features: Regions an image. Each takes about 40 bytes.
        max_size, upright: As for `extract`.

    Attributes:
        skipped: The files that the latest `add` or `build` could not read, with the reasons.

    Example:
        >>> import covaria
        >>> from PIL import Image
        >>> from skimage.data import astronaut, camera
        >>> Image.fromarray(astronaut()).save("astronaut.png")
        >>> Image.fromarray(camera()).save("camera.png")
        >>> index = covaria.ImageIndex.build(["astronaut.png", "camera.png"])
        >>> [hit.name for hit in index.search(camera()[50:300, 100:400]) if hit.verified]
        ['camera.png']
    """

    def __init__(
        self,
        detector: str = DEFAULT_DETECTOR,
        descriptor: str = DEFAULT_DESCRIPTOR,
        *,
        max_features: int = 1000,
        max_size: int = 1024,
        upright: bool = False,
    ) -> None:
        for method in detector, descriptor:
            # Opening someone's index must never run a file that it names.
            require(
                isinstance(method, str) and ".py:" not in method and "files:" not in method,
                f"an index needs the name of a method of Covaria or OpenCV, not {method!r}",
            )
        require_count("max_features", max_features)
        require_count("max_size", max_size)
        self._options: dict[str, Any] = {
            "detector": detector,
            "descriptor": descriptor,
            "max_features": int(max_features),
            "max_size": int(max_size),
            "upright": bool(upright),
        }
        self._extraction = Extraction(**self._options)
        self._contents = Contents()
        self._origin: Stored | None = None
        self.skipped: list[Skipped] = []

    @classmethod
    def build(
        cls,
        images: Images,
        *,
        workers: Workers = 1,
        cache: CacheLike = False,
        progress: Progress = silent,
        **options: Any,
    ) -> Self:
        """Return the index of some images. `options` are the class's, the rest those of `add`."""
        return cls(**options).add(images, workers=workers, cache=cache, progress=progress)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return a saved index. It is mapped from disk, so a search reads only what it needs."""
        stored = read_index(Path(path))
        try:
            index = cls(**stored.options)
        except (CovariaError, TypeError) as error:
            raise CovariaError(f"cannot read {path}: {error}") from error
        index._origin, index._contents = stored, stored.contents
        return index

    def save(self, path: PathLike) -> None:
        """Write the index as one file, whole or not at all. Only an index is ever replaced.

        The file that it came from gains just the new images.
        """
        self._origin = write_index(Path(path), self._options, self._contents, self._origin)
        self._contents = self._origin.contents

    def add(
        self,
        images: Images,
        *,
        save_to: PathLike | None = None,
        workers: Workers = 1,
        cache: CacheLike = False,
        progress: Progress = silent,
    ) -> Self:
        """Add the images that are new, and read again those whose files have changed.

        Args:
            images: Files, folder trees, or .txt lists with one path a line.
            save_to: Save here every few thousand images, and at the end. This bounds the memory.
            workers: A number of threads, or an executor.
            cache: True for the user's cache, a folder, or a `Cache`: features kept between runs.
            progress: Called with a stage's name, its finished steps and its total.

        Returns:
            This index.
        """
        if save_to is not None:
            require_replaceable(Path(save_to), INDEX)
        sources = find_sources([images] if isinstance(images, str | os.PathLike) else images)
        lacking = self._lacking(sources.root, sources.names)
        self.skipped = []
        steps = math.ceil(len(lacking) / _IMAGES_A_STEP)
        for step in range(steps):
            part = lacking[step::steps]  # Spread out, so that the words suit every folder.
            self._add_step(part, workers, cache, _with_step(progress, step, steps))
            if save_to is not None and len(self):
                self.save(save_to)
        if len(self.skipped) == len(sources.names):
            first = self.skipped[0]
            raise CovariaError(f"no image could be read; {first.path}: {first.reason}")
        for skipped in self.skipped:
            _logger.warning("Skipped %s: %s", skipped.path, skipped.reason)
        if save_to is not None:
            self.save(save_to)
        return self

    def search(
        self,
        query: ImageLike | Features,
        top: int = 10,
        *,
        mask: ImageLike | None = None,
        shortlist: int = _SHORTLIST,
        workers: int = 1,
    ) -> list[Hit]:
        """Find the images that show what the query shows.

        Args:
            query: An image, or its `Features` with the index's descriptor.
            top: The most hits to return.
            mask: Black where the query's object is not, as for `extract`.
            shortlist: How many of the most similar images are ranked again by their geometry, if
                that is more than `top`. The best are then verified, until a run of misses.
            workers: A number of threads.

        Returns:
            The hits, best first. Those that are `verified` come before those that only look alike.
        """
        require_count("top", top)
        require_count("shortlist", shortlist)
        if isinstance(query, Features):
            require(mask is None, "a mask is for an image; select the rows of Features instead")
        else:
            query = self._extraction.features_of(query, mask, workers)
        return self._contents.search(query, top, max(top, shortlist), workers)

    @property
    def names(self) -> list[str]:
        """The images' names: each is the path below the folder that it was added from."""
        return list(self._contents.numbers)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments with which the index was made."""
        return dict(self._options)

    def __len__(self) -> int:
        return len(self._contents.numbers)

    def __repr__(self) -> str:
        words = len(self._contents.vocabulary or ())
        return f"ImageIndex({len(self):,} images, {words:,} words of {self._contents.identity})"

    def _lacking(self, root: Path, below_root: list[str]) -> list[Entry]:
        """Entries, without their sizes yet, for the files that are new or have changed."""
        held = {entry.name: entry for entry in self._contents.current}
        by_path = {entry.path: entry for entry in held.values()}
        prefix = _place_among(root, held.values())
        lacking = []
        for below in below_root:
            path, checksum = root / below, checksum_of(root / below) or ""
            name = prefix + below
            if known := by_path.get(str(path)):
                if known.checksum == checksum:
                    continue
                name = known.name
            elif (namesake := held.get(name)) and namesake.checksum != checksum:
                name = path.as_posix()  # Another folder has another image of this name.
            lacking.append(Entry(name, str(path), checksum, 0, 0))
        return lacking

    def _add_step(
        self, entries: list[Entry], workers: Workers, cache: CacheLike, progress: Progress
    ) -> None:
        contents, threads = self._contents, workers if isinstance(workers, int) else 1
        images = self._described(entries, workers, cache, progress)
        if not images:
            return
        if not contents.is_outgrown_by(images):
            self._contents = contents.added(images, threads, progress)
            return
        # Their files describe the earlier images better than the stored codes do.
        at_hand = [old for old in contents.current if checksum_of(Path(old.path)) == old.checksum]
        earlier = self._described(at_hand, workers, cache, silent)
        self._contents = contents.relearned(earlier + images, threads, progress)

    def _described(
        self, entries: list[Entry], workers: Workers, cache: CacheLike, progress: Progress
    ) -> list[Described]:
        paths = [entry.path for entry in entries]
        outcomes = extract_each(Path(), paths, self._extraction, workers, progress, as_cache(cache))
        described = []
        for entry, outcome in zip(entries, outcomes, strict=True):
            if isinstance(outcome, Skipped):
                self.skipped.append(outcome)
            else:
                assert outcome.features.image_size is not None
                width, height = outcome.features.image_size
                described.append((entry._replace(width=width, height=height), outcome.features))
        return described


def _place_among(folder: Path, entries: Iterable[Entry]) -> str:
    """Such as "new/" for photos/new, if the index holds images that are named from photos."""
    tops = {entry.path[: -len(entry.name)] for entry in entries}
    for top in sorted(filter(None, tops), key=len):
        if folder.is_relative_to(top):
            return "".join(f"{part}/" for part in folder.relative_to(top).parts)
    return ""


def _with_step(progress: Progress, step: int, steps: int) -> Progress:
    part = f" (part {step + 1} of {steps})" if steps > 1 else ""
    return lambda stage, done, total: progress(stage + part, done, total)

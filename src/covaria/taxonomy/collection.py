"""A collection: the labelled examples of a source, and which of them a similarity comes from."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import require, require_count
from covaria.files.folders import Skipped
from covaria.runtime.progress import Progress, silent
from covaria.sources.catalogue import Catalogue, Reading
from covaria.sources.choice import ALONE, FEWEST_IMAGES, choose, sampling_ranks
from covaria.sources.examples import Example
from covaria.sources.labels import ClassIndex, file_text, listed
from covaria.sources.names import NamesLike
from covaria.sources.opening import read_source

type Source = Any
"""Whatever `read_collection` takes."""


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """At least two classes of at least two images each. An image may be a box of a larger one.

    Attributes:
        root: The folder or archive that paths are shown relative to.
        classes: The class names.
        labels: (N,) ascending. Each image's position in `classes`.
        paths: Each image's file, or a name that looks like one, such as photos.zip/cat/1.jpg.
        nesting: For each class, the folders between the root and its own.
        skipped: The files that were left out.
        everything: Every example of the source: these N, those of other splits, and skipped ones.
        used: (N,). Each image's position in `everything`.
        reasons: Why an example was skipped, by its position in `everything`.
        source_classes: The classes as the source lists them, with those that were left out.
            A label that is a whole number is a position in this list.
        renamed: The readable name of each class that a names file has renamed.
        reading: How the source was read: its layout, splits and columns.
    """

    root: Path
    classes: tuple[str, ...]
    labels: Array
    paths: tuple[Path, ...]
    nesting: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    everything: tuple[Example, ...] = ()
    used: Array = field(default_factory=lambda: np.empty(0, np.intp))
    reasons: dict[int, str] = field(default_factory=dict)
    source_classes: tuple[str, ...] = ()
    renamed: dict[str, str] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        found = f"only {listed(self.classes)}" if self.classes else "none"
        require(len(self.classes) >= 2, f"at least two classes are needed; {self.root} has {found}")
        thin = [self.classes[label] for label in np.flatnonzero(self.sizes < FEWEST_IMAGES)]
        require(not thin, f"each class needs at least two images; too few in {listed(thin)}")
        require(len(self.paths) == len(self.labels), "a collection needs one label for each path")
        names = [self.classes[label] for label in self.labels]
        stated = list(zip(self.paths, names, strict=True))
        if stated != [(self.everything[at].path, self.everything[at].label) for at in self.used]:
            # Made from paths and labels alone.
            object.__setattr__(self, "everything", tuple(Example(*pair) for pair in stated))
            object.__setattr__(self, "used", np.arange(len(stated)))
            object.__setattr__(self, "reasons", {})
        if not set(self.classes) <= set(self.source_classes):
            object.__setattr__(self, "source_classes", self.classes)

    @cached_property
    def examples(self) -> tuple[Example, ...]:
        """(N,): each image, with its split and its box."""
        return tuple(self.everything[at] for at in self.used)

    @property
    def files_or_examples(self) -> list[Path | Example]:
        """(N,): each image as its path where it is a whole file."""
        return [one if one.container or one.box else one.path for one in self.examples]

    @property
    def sizes(self) -> Array:
        """(C,): how many images each class has."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def rows(self, label: int) -> Array:
        """Return the positions of one class's images."""
        return np.arange(*np.searchsorted(self.labels, [label, label + 1]))

    def shown(self, path: Path) -> str:
        """Return a path as reports give it."""
        relative = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return file_text(relative.as_posix())

    def named(self, example: Example) -> str:
        """Return an example as reports give it: its path, and its box if it has one."""
        box = " [{:g}, {:g}, {:g}, {:g}]".format(*example.box) if example.box else ""
        return self.shown(example.path) + box

    def keeping(self, kept: Array, skipped: Iterable[Skipped] = ()) -> Self:
        """Return the images that an (N,) mask keeps. Classes that lose all their images go too."""
        present, labels = np.unique(self.labels[kept], return_inverse=True)
        return replace(
            self,
            classes=tuple(self.classes[label] for label in present),
            labels=labels,
            paths=tuple(self.paths[row] for row in np.flatnonzero(kept)),
            skipped=(*self.skipped, *skipped),
            used=self.used[kept],
        )

    def skipping(self, reasons: Mapping[int, str]) -> Self:
        """Return a copy without some examples: positions in `everything`, each with its reason.

        A class that is left with one image is left out too, with a notice.
        """
        reasons = {at: reason for at, reason in reasons.items() if at not in self.reasons}
        kept = ~np.isin(self.used, list(reasons))
        is_thin = np.bincount(self.labels[kept], minlength=len(self.classes)) < FEWEST_IMAGES
        if is_thin.any():
            first = next(at for at in self.used[is_thin[self.labels]].tolist() if at in reasons)
            cause = f"{self.named(self.everything[first])}: {reasons[first]}"
            names = listed(self.classes[label] for label in np.flatnonzero(is_thin))
            message = f"fewer than two readable, distinct images in {names} ({cause})"
            require((~is_thin).sum() >= 2, f"too few classes remain: {message}")
            logging.getLogger("covaria").warning("Left out, with %s.", message)
            alone = kept & is_thin[self.labels]
            reasons |= dict.fromkeys(self.used[alone].tolist(), ALONE)
            kept &= ~alone
        smaller = self.keeping(kept, _as_skipped(self.everything, reasons))
        return replace(smaller, reasons=self.reasons | reasons)

    def subset(self, classes: Iterable[str] | None = None, per_class: int | None = None) -> Self:
        """Return only the named classes, with the first `per_class` images of each in a split.

        Boxes are taken from as many different images as possible.
        """
        if classes is None and per_class is None:
            return self
        wanted = np.ones(len(self.everything), bool)
        if classes is not None:
            index = ClassIndex(self.classes)
            names = {self.classes[index[name]] for name in classes}
            wanted &= [example.label in names for example in self.everything]
        if per_class is not None:
            require_count("the number of images a class", per_class, FEWEST_IMAGES)
            wanted &= sampling_ranks(self.everything, self.used.tolist(), self.reasons) < per_class
        smaller = self.keeping(wanted[self.used])
        new_position = np.cumsum(wanted) - 1
        return replace(
            smaller,
            everything=tuple(self.everything[at] for at in np.flatnonzero(wanted)),
            used=new_position[smaller.used],
            reasons={int(new_position[at]): why for at, why in self.reasons.items() if wanted[at]},
        )

    def __repr__(self) -> str:
        sizes = f"{len(self.classes)} classes, {len(self.paths):,} images"
        return f"Collection({sizes}, {len(self.skipped):,} skipped; {self.reading.layout})"


def read_collection(
    folder: Source,
    labels: Any = None,
    *,
    split: str | None = None,
    per_class: int | None = None,
    names: "NamesLike | None" = None,
    progress: Progress = silent,
) -> Collection:
    """List the labelled images of a source. No image is decoded, and nothing is unpacked.

    Args:
        folder: A folder, table, annotation file or archive; a DataFrame; an array or list of
            images; a sequence of (image, label), such as a torchvision or Hugging Face data set;
            or a `Collection`. The manual's page on data sets has the layouts.
        labels: One label for each image of an array or list, or the title of a table's column.
        split: The split that the similarity comes from, or "all". By default the training split.
        per_class: Use only the first so many images of each class.
        names: Readable names for the classes: a file, a dictionary, or a list by position.
        progress: Called with a stage's name, its finished steps and its total, if listing is slow.

    Returns:
        The `Collection`. A class with fewer than two images is left out, with a notice.

    Example:
        >>> images = np.zeros((4, 32, 32), np.uint8)
        >>> read_collection(images, [0, 0, 1, 1], names=["cat", "dog"]).classes
        ('cat', 'dog')
    """
    if isinstance(folder, Collection):
        for option, value in {"labels": labels, "split": split, "names": names}.items():
            require(value is None, f"give {option} to read_collection, with the source itself")
        return folder.subset(per_class=per_class)
    if per_class is not None:
        require_count("the number of images a class", per_class, FEWEST_IMAGES)
    collection = _collect(read_source(folder, labels, names, progress), split)
    if per_class is None:
        return collection
    note = f"At most {per_class:,} images of each class were taken."
    reading = replace(collection.reading, notes=(*collection.reading.notes, note))
    return replace(collection.subset(per_class=per_class), reading=reading)


def _collect(catalogue: Catalogue, split: str | None) -> Collection:
    choice = choose(catalogue, split)
    classes, examples = tuple(choice.members), catalogue.examples
    used = [at for members in choice.members.values() for at in members]
    sizes = [len(members) for members in choice.members.values()]
    return Collection(
        root=catalogue.root,
        classes=classes,
        labels=np.repeat(np.arange(len(classes)), sizes),
        paths=tuple(examples[at].path for at in used),
        nesting={name: catalogue.nesting.get(name, ()) for name in classes},
        skipped=_as_skipped(examples, choice.reasons),
        everything=tuple(examples),
        used=np.array(used, np.intp),
        reasons=choice.reasons,
        source_classes=choice.source_classes,
        renamed=catalogue.renamed,
        reading=choice.reading,
    )


def _as_skipped(examples: Sequence[Example], reasons: Mapping[int, str]) -> tuple[Skipped, ...]:
    return tuple(Skipped(examples[at].path, reasons[at]) for at in sorted(reasons))

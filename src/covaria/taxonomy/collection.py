"""A collection: the labelled examples of a source, and which of them a similarity comes from."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require, require_count
from covaria.files.folders import Skipped
from covaria.sources.catalogue import Catalogue, Reading, in_class_order
from covaria.sources.examples import Example
from covaria.sources.labels import ClassIndex, file_text, listed
from covaria.sources.names import NamesLike
from covaria.sources.opening import read_source
from covaria.sources.splits import chosen_splits

Source: TypeAlias = Any
"""Whatever `read_collection` takes."""

_FEWEST_IMAGES = 2
_ALONE = "no other usable image in its class"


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
        thin = [self.classes[label] for label in np.flatnonzero(self.sizes < _FEWEST_IMAGES)]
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
        """The positions of one class's images."""
        return np.arange(*np.searchsorted(self.labels, [label, label + 1]))

    def shown(self, path: Path) -> str:
        """A path as reports give it."""
        relative = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return file_text(relative.as_posix())

    def named(self, example: Example) -> str:
        """An example as reports give it: its path, and its box if it has one."""
        box = " [{:g}, {:g}, {:g}, {:g}]".format(*example.box) if example.box else ""
        return self.shown(example.path) + box

    def keeping(self, kept: Array, skipped: Iterable[Skipped] = ()) -> Self:
        """The images that an (N,) mask keeps. Classes that lose all their images go too."""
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
        """Without some examples, given by their positions in `everything`, each with its reason.

        A class that is left with one image is left out too, with a notice.
        """
        reasons = {at: reason for at, reason in reasons.items() if at not in self.reasons}
        kept = ~np.isin(self.used, list(reasons))
        is_thin = np.bincount(self.labels[kept], minlength=len(self.classes)) < _FEWEST_IMAGES
        if is_thin.any():
            first = next(at for at in self.used[is_thin[self.labels]].tolist() if at in reasons)
            cause = f"{self.named(self.everything[first])}: {reasons[first]}"
            names = listed(self.classes[label] for label in np.flatnonzero(is_thin))
            message = f"fewer than two readable, distinct images in {names} ({cause})"
            require((~is_thin).sum() >= 2, f"too few classes remain: {message}")
            logging.getLogger("covaria").warning("Left out, with %s.", message)
            alone = kept & is_thin[self.labels]
            reasons |= dict.fromkeys(self.used[alone].tolist(), _ALONE)
            kept &= ~alone
        smaller = self.keeping(kept, _as_skipped(self.everything, reasons))
        return replace(smaller, reasons=self.reasons | reasons)

    def subset(self, classes: Iterable[str] | None = None, per_class: int | None = None) -> Self:
        """Only the named classes, and only the first `per_class` images of each, in each split.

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
            require_count("the number of images a class", per_class, _FEWEST_IMAGES)
            wanted &= self._ranks() < per_class
        smaller = self.keeping(wanted[self.used])
        new_position = np.cumsum(wanted) - 1
        return replace(
            smaller,
            everything=tuple(self.everything[at] for at in np.flatnonzero(wanted)),
            used=new_position[smaller.used],
            reasons={int(new_position[at]): why for at, why in self.reasons.items() if wanted[at]},
        )

    def _ranks(self) -> Array:
        """Each example's turn to be sampled, within its class and split. Skipped ones have none."""
        boxes_before: Counter[tuple[str | None, Path]] = Counter()
        turns = np.empty(len(self.everything), int)
        for at, example in enumerate(self.everything):
            turns[at] = boxes_before[example.label, example.path]
            boxes_before[example.label, example.path] += 1
        used, ranks = set(self.used.tolist()), np.zeros(len(self.everything), int)
        taken: Counter[tuple[str | None, str | None, bool]] = Counter()
        for at in np.argsort(turns, kind="stable").tolist():
            example = self.everything[at]
            # The splits that the similarity comes from are sampled as one.
            group = example.label, None if at in used else example.split, at in self.reasons
            ranks[at] = taken[group]
            taken[group] += 1
        return ranks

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
        require_count("the number of images a class", per_class, _FEWEST_IMAGES)
    collection = _collect(read_source(folder, labels, names), split)
    if per_class is None:
        return collection
    note = f"At most {per_class:,} images of each class and split were taken."
    reading = replace(collection.reading, notes=(*collection.reading.notes, note))
    return replace(collection.subset(per_class=per_class), reading=reading)


def _collect(catalogue: Catalogue, split: str | None) -> Collection:
    """Choose the split, and leave out the classes that have too few images in it."""
    examples, reasons = catalogue.examples, dict(catalogue.problems)
    usable = [at for at in range(len(examples)) if at not in reasons]
    if not usable:
        cause = f" ({examples[0].path}: {reasons[0]})" if examples else ""
        raise CovariaError(f"{catalogue.root} has no usable, labelled image{cause}")
    splits = chosen_splits(list(dict.fromkeys(examples[at].split for at in usable)), split)
    members: dict[str | None, list[int]] = {name: [] for name in catalogue.classes}
    for at in usable:
        if examples[at].split in splits:
            members[examples[at].label].append(at)

    present = {example.label for example in examples if example.split in splits}
    present |= {name for where, name in catalogue.empty if where in splits}
    source_classes = [name for name in catalogue.classes if catalogue.declared or name in present]
    thin = [name for name in catalogue.classes if len(members[name]) < _FEWEST_IMAGES]
    classes = [name for name in catalogue.classes if len(members[name]) >= _FEWEST_IMAGES]
    if any(example.box for example in examples):
        classes = in_class_order(classes)  # One set gives one matrix, whichever form it has.
    notes = list(catalogue.notes)
    if thin:
        where = f" in {' and '.join(splits)}" if any(splits) else ""
        message = f"fewer than two images{where}: {listed(thin)}"
        require(len(classes) >= 2, f"at least two classes are needed; left out, with {message}")
        logging.getLogger("covaria").warning("Left out, with %s.", message)
        notes.append(f"Left out, with {message}.")
        reasons |= {at: _ALONE for name in thin for at in members[name]}

    used = [at for name in classes for at in members[name]]
    sizes = Counter(example.split for example in examples if example.split or example.label)
    reading = Reading(
        catalogue.layout,
        dict(sizes) if any(sizes) else {},
        splits if any(sizes) else (),
        catalogue.columns,
        tuple(notes),
    )
    return Collection(
        catalogue.root,
        tuple(classes),
        np.repeat(np.arange(len(classes)), [len(members[name]) for name in classes]),
        tuple(examples[at].path for at in used),
        {name: catalogue.nesting.get(name, ()) for name in classes},
        _as_skipped(examples, reasons),
        tuple(examples),
        np.array(used, np.intp),
        reasons,
        tuple(source_classes),
        catalogue.renamed,
        reading,
    )


def _as_skipped(examples: Any, reasons: Mapping[int, str]) -> tuple[Skipped, ...]:
    return tuple(Skipped(examples[at].path, reasons[at]) for at in sorted(reasons))

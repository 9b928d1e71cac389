"""Which of a source's examples a similarity comes from: the split, the classes, a sample."""

import logging
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.sources.catalogue import Catalogue, Reading, in_class_order
from covaria.sources.examples import Example
from covaria.sources.labels import listed
from covaria.sources.splits import chosen_splits

FEWEST_IMAGES = 2
"""A class with fewer has no pair of images to compare."""
ALONE = "no other usable image in its class"


class Choice(NamedTuple):
    """The result of `choose`. Examples are given by their positions in the catalogue.

    Attributes:
        members: The examples of each class that has enough of them, in the classes' order.
        reasons: Why examples are skipped.
        source_classes: The classes as the source numbers them, with those that were left out.
    """

    members: dict[str, list[int]]
    reasons: dict[int, str]
    source_classes: tuple[str, ...]
    reading: Reading


def choose(catalogue: Catalogue, split: str | None) -> Choice:
    """Choose the split, and leave out the classes that have too few images in it, with a notice."""
    examples, reasons = catalogue.examples, dict(catalogue.problems)
    usable = [at for at in range(len(examples)) if at not in reasons]
    if not usable:
        cause = f" ({examples[0].path}: {reasons[0]})" if examples else ""
        raise CovariaError(f"{catalogue.root} has no usable, labelled image{cause}")
    splits = chosen_splits(list(dict.fromkeys(examples[at].split for at in usable)), split)
    members: dict[str, list[int]] = {name: [] for name in catalogue.classes}
    for at in usable:
        if examples[at].split in splits:
            members[examples[at].label or ""].append(at)

    thin = [name for name in members if len(members[name]) < FEWEST_IMAGES]
    for name in thin:
        reasons |= dict.fromkeys(members.pop(name), ALONE)
    if any(example.box for example in examples):
        # One set gives one matrix, whether or not its form lists the classes.
        members = {name: members[name] for name in in_class_order(members)}
    notes = list(catalogue.notes)
    if thin:
        where = f" in {' and '.join(splits)}" if any(splits) else ""
        cause = f"with fewer than two images{where}: {listed(thin)}"
        require(len(members) >= 2, f"at least two classes are needed; left out, {cause}")
        notes.append(f"Left out, {cause}.")
        logging.getLogger("covaria").warning("%s", notes[-1])

    # An image with neither label nor split is a stray file.
    sizes = Counter(example.split for example in examples if example.split or example.label)
    reading = Reading(
        layout=catalogue.layout,
        splits=dict(sizes) if any(sizes) else {},
        used_splits=splits if any(sizes) else (),
        columns=catalogue.columns,
        notes=tuple(notes),
    )
    return Choice(members, reasons, _source_classes(catalogue, splits), reading)


def _source_classes(catalogue: Catalogue, splits: Sequence[str]) -> tuple[str, ...]:
    """Without a declared list, a model knows only the classes of the split that it learns."""
    present = {example.label for example in catalogue.examples if example.split in splits}
    present |= {name for split, name in catalogue.empty if split in splits}
    return tuple(name for name in catalogue.classes if catalogue.declared or name in present)


def sampling_ranks(
    examples: Sequence[Example], used: Iterable[int], skipped: Container[int]
) -> Array:
    """Each example's turn to be sampled, from 0 within its class and split.

    The `used` examples count as one split. Every image gives its first box of a class before any
    gives its second.
    """
    boxes_so_far: Counter[tuple[str | None, Path]] = Counter()
    box_numbers = np.empty(len(examples), int)
    for at, example in enumerate(examples):
        box_numbers[at] = boxes_so_far[example.label, example.path]
        boxes_so_far[example.label, example.path] += 1

    is_used = set(used)
    taken: Counter[tuple[str | None, str | None, bool]] = Counter()
    ranks = np.empty(len(examples), int)
    for at in np.argsort(box_numbers, kind="stable").tolist():
        group = examples[at].label, None if at in is_used else examples[at].split, at in skipped
        ranks[at] = taken[group]
        taken[group] += 1
    return ranks

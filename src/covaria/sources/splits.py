"""The names of splits, and which of them a similarity comes from."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from covaria.errors import require

type Role = Literal["train", "validation", "test", "unlabelled"]

ALL = "all"
_ROLE_WORDS: dict[Role, str] = {
    "train": "train(?:ing|[_-]?val(?:id)?)?",
    "validation": "val(?:id(?:ation|ate)?)?|dev",
    "test": "test(?:ing|[_-]?dev)?|eval(?:uation)?|hold[_-]?out|pred",
    "unlabelled": "unlabell?ed",
}
_ANY_ROLE = "|".join(f"(?P<{role}>{words})" for role, words in _ROLE_WORDS.items())
# As in seg_train, Training, val2017, test_set, train_images and train_v2.
_SPLIT = re.compile(
    rf"(?P<prefix>[\w-]+?[_ -])??(?:{_ANY_ROLE})"
    r"(?:[_ -]?(?:set|data(?:set)?|split|images?|imgs?|dir|folder))?(?:[_ -]?v?\d+)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def role_of(split: str) -> Role | None:
    """What a split of this name is for, or None if it is not the name of a split."""
    match = _SPLIT.fullmatch(split)
    return next((role for role in _ROLE_WORDS if match and match[role]), None)


def prefix_of(split: str) -> str:
    """What stands before the role in a split's name: "seg_" in seg_train."""
    match = _SPLIT.fullmatch(split)
    return ((match and match["prefix"]) or "").casefold()


def split_within(name: str) -> str:
    """The word of a file's name that is a split, as in instances_val2017.json, or else ""."""
    words = re.split(r"[\W_]+", name)
    named = [word for word in words if role_of(word)]
    # train_test_split.csv is about several.
    return named[-1] if len(set(map(role_of, named))) == 1 else ""


def split_among(folders: Sequence[str]) -> str:
    """The innermost of the folders on a path that is named as a split is, or else ""."""
    return next((name for name in reversed(folders) if role_of(name)), "")


def shared_splits(paths: Sequence[Sequence[str] | None]) -> list[str]:
    """Each listed image's split from its folders. None stands for a missing image.

    Where only some lie in a folder such as train or blood_test, it may be that of a class.
    """
    splits = [split_among(folders or ()) for folders in paths]
    all_have_one = all(split or path is None for split, path in zip(splits, paths, strict=True))
    held_out = (name for name in set(splits) if role_of(name) in ("validation", "test"))
    return splits if all_have_one or not all(map(prefix_of, held_out)) else [""] * len(paths)


def chosen_splits(splits: Sequence[str], asked: str | None) -> tuple[str, ...]:
    """Those of a source's labelled splits that the similarity comes from.

    By default it is the training split. Without one, it is everything but the test split.
    """
    if asked is None:
        training = [name for name in splits if role_of(name) == "train"]
        return tuple(training or [name for name in splits if role_of(name) != "test"] or splits)
    if asked in splits:
        return (asked,)
    if asked == ALL:
        return tuple(splits)
    named = [name for name in splits if name]
    require(named, f"the source has no splits, so there is no split {asked!r}")
    # So that "val" finds valid, Validation and val2017.
    role = role_of(asked) if asked.isalpha() else None
    found = [name for name in named if name.casefold() == asked.casefold()]
    found = found or [name for name in named if role and role_of(name) == role]
    require(found, f"no labelled split {asked!r}; choose from {', '.join([*named, ALL])}")
    return tuple(found)

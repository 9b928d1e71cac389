"""What the usual names of folders say about their content."""

import re

# These only wrap the images of a class, a split or a whole set.
_IMAGES = re.compile(r"(jpe?g|png|rgb|raw|all)?[_ -]?(images?|imgs?)", re.IGNORECASE)
_MASK_WORDS = (
    r"(binary|instance|semantic|seg|pixel)?[_ -]?"
    r"(masks?|segs?|segmentations?(class|object)?(aug)?|labels?|annotations?|anns?|trimaps?|mattes?"
    r"|gts?|gt(fine|coarse)|ground[_ -]?truths?|depths?|thumbnails?|thumbs)"
)
_MASKS = re.compile(_MASK_WORDS, re.IGNORECASE)
_MASK_OF = re.compile(rf"(?P<original>.+?)[_ .-]{_MASK_WORDS}([_-]?\d+)?", re.IGNORECASE)
_ANNOTATIONS = re.compile(
    r"annot\w*|anns?|labels?|meta(data)?|splits?|lists?|csvs?|jsons?|xmls?|imagesets", re.IGNORECASE
)
_NO_CLASS = re.compile(r"unknown|unlabell?ed|no[_ -]?labels?|all([_ -]classes)?", re.IGNORECASE)


def wraps_images(name: str) -> bool:
    """Whether it is a name such as images or JPEGImages."""
    return bool(_IMAGES.fullmatch(name))


def may_hold_masks(name: str) -> bool:
    """Whether it is a name such as masks or ground_truth. It may still be the name of a class."""
    return bool(_MASKS.fullmatch(name))


def original_of_mask(name: str) -> str | None:
    """What comes first in a name such as cat_masks or cat_gt. None for other names."""
    match = _MASK_OF.fullmatch(name)
    return match["original"] if match else None


def is_of_masks(name: str) -> bool:
    """Whether it is a name such as masks or train_masks."""
    return may_hold_masks(name) or original_of_mask(name) is not None


def holds_annotations(name: str) -> bool:
    """Whether it is a name such as annotations or labels, whose images lie beside it."""
    return bool(_ANNOTATIONS.fullmatch(name))


def stands_for_no_class(name: str) -> bool:
    """Whether it is a name that people give to the one folder of an unlabelled split."""
    return bool(_NO_CLASS.fullmatch(name))

"""The measures by name, and the one that runs when none is named."""

import logging
from dataclasses import replace
from typing import Any

from covaria import taxonomy
from covaria.defaults import PAPER_DETECTOR
from covaria.errors import CovariaError, require
from covaria.naming import CLASSIC, named_method, split_options
from covaria.taxonomy.measures.base import Measure

# Class names, so that a measure's module is imported only when it is used.
MEASURES = {"learned": "Learned", "pooled": "Pooled", "associations": "Associations"}
CLASSIC_MEASURES = {"associations": f"associations(detector={PAPER_DETECTOR!r})"}
DEFAULT_MEASURE = "learned"
FALLBACK_MEASURE = "pooled"


def as_measure(
    measure: str | Measure | None, as_published: bool = False, **options: Any
) -> Measure:
    """Return the `Measure` that a name and its options stand for. None is the default measure.

    With `as_published`, "associations" has the classic detector and descriptors.
    """
    if isinstance(measure, Measure):
        require(not options, f"give {', '.join(options)} to the measure itself")
        return measure
    name = DEFAULT_MEASURE if measure is None else measure
    require(isinstance(name, str), f"a measure is a name or a Measure instance, not {name!r}")
    if as_published and split_options(name, taxonomy)[0] in CLASSIC_MEASURES:
        name = CLASSIC + name.strip()
    method = named_method("measure", name, MEASURES, taxonomy, CLASSIC_MEASURES, **options)
    if not name.startswith(CLASSIC):
        return method

    from covaria.descriptors.registry import CLASSIC_DESCRIPTORS

    is_plain_name = isinstance(method.descriptor, str) and method.descriptor in CLASSIC_DESCRIPTORS
    return replace(method, descriptor=CLASSIC + method.descriptor) if is_plain_name else method


def prepared(measure: Measure, may_fall_back: bool) -> tuple[Measure, str | None]:
    """Return the measure, ready to run, and None; or else its fallback, and the reason."""
    try:
        measure.prepare()
    except CovariaError as error:
        if not may_fall_back:
            raise
        reason = f"Using the weaker measure '{FALLBACK_MEASURE}': {error}."
        logging.getLogger("covaria").warning(reason)
        return as_measure(FALLBACK_MEASURE), reason
    return measure, None

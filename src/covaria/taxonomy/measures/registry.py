"""The measures by name, and the one that runs when none is named."""

import logging
from typing import Any

from covaria import taxonomy
from covaria.errors import CovariaError, require
from covaria.naming import named_method
from covaria.taxonomy.measures.base import Measure

# Class names, so that a measure's module is imported only when it is used.
MEASURES = {"learned": "Learned", "pooled": "Pooled", "associations": "Associations"}
DEFAULT_MEASURE = "learned"
FALLBACK_MEASURE = "pooled"


def as_measure(measure: str | Measure | None, **options: Any) -> Measure:
    """Return the `Measure` that a name and its options stand for. None is the default measure."""
    if isinstance(measure, Measure):
        require(not options, f"give {', '.join(options)} to the measure itself")
        return measure
    name = DEFAULT_MEASURE if measure is None else measure
    require(isinstance(name, str), f"a measure is a name or a Measure instance, not {name!r}")
    return named_method("measure", name, MEASURES, taxonomy, **options)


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

"""How large a reference may be. Its paths take memory in proportion to classes × depth."""

from covaria.errors import require

MOST_CLASSES = 200_000
MOST_LEVELS = 5_000
MOST_PATH_PARTS = 25_000_000


def require_within_limits(source: str, classes: int = 0, depth: int = 0, parts: int = 0) -> None:
    """`parts` is the sum of the lengths of all paths. Call it while the figures still grow."""
    if classes <= MOST_CLASSES and depth <= MOST_LEVELS and parts <= MOST_PATH_PARTS:
        return
    require(classes <= MOST_CLASSES, f"{source} is past the limit of {MOST_CLASSES:,} classes")
    require(depth <= MOST_LEVELS, f"{source} is deeper than the limit of {MOST_LEVELS:,} levels")
    require(False, f"{source} is past the limit of {MOST_PATH_PARTS:,} for classes × mean depth")

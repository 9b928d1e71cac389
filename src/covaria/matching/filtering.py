"""Keep the matches whose local affine maps agree with their neighbours'."""

from covaria.arrays import Array
from covaria.errors import require_count
from covaria.features import Features
from covaria.matches import Matches, MatchesLike, as_matches
from covaria.matching.local.support import count_support
from covaria.matching.verification import local_affines

LEAST_SUPPORT = 2


def filter_matches(
    a: Features, b: Features, matches: MatchesLike, *, least_support: int = LEAST_SUPPORT
) -> Matches:
    """Keep the matches that their neighbours bear out. No model of the scene is assumed.

    Each match's two frames give a local affine map. A nearby match supports it if that map
    predicts both its position and its own map.

    Args:
        a, b: The features that were matched, with oriented or upright frames.
        matches: `Matches`, or (k, 2) row numbers. They need not have passed a ratio test.
        least_support: How many nearby matches must agree.

    Returns:
        The matches that stay, in their order.
    """
    require_count("least_support", least_support)
    matches = as_matches(matches, len(a), len(b))
    return matches[match_support(a, b, matches) >= least_support]


def match_support(a: Features, b: Features, matches: Matches) -> Array:
    """(k,): how many nearby matches agree with each match."""
    rows_a, rows_b = matches.pairs.T
    maps = local_affines(a, b, matches)[:, :, :2]
    return count_support(a.centres[rows_a], b.centres[rows_b], maps)

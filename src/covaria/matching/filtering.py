"""Keep the matches whose local affine maps agree with their neighbours'."""

from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require_count
from covaria.matches import Matches, MatchesLike
from covaria.matching.given import Located, given_matches
from covaria.matching.local.support import count_support

LEAST_SUPPORT = 2


def filter_matches(
    a: Located,
    b: Located,
    matches: MatchesLike | None = None,
    *,
    local_affines: ArrayLike | None = None,
    least_support: int = LEAST_SUPPORT,
) -> Matches:
    """Keep the matches that their neighbours bear out. No model of the scene is assumed.

    Each match has a local affine map. One of the 64 or so nearest matches supports it if that
    map predicts the neighbour's position, and the neighbour's own map is much the same.

    Args:
        a, b: The `Features` that were matched, or (n, 2) points from any matcher.
        matches: `Matches`, or (k, 2) row numbers. They need not have passed a ratio test.
            By default, row i matches row i.
        local_affines: (k, 2, 2) or (k, 2, 3). By default the maps come from the frames of
            `Features`, and for points from the places of the neighbouring matches.
        least_support: How many nearby matches must agree.

    Returns:
        The matches that stay, in their order.

    Example:
        >>> import covaria
        >>> from skimage.data import stereo_motorcycle
        >>> left, right, _ = stereo_motorcycle()
        >>> a, b = covaria.extract(left), covaria.extract(right)
        >>> kept = covaria.filter_matches(a, b, covaria.match(a, b, ratio=None))
        >>> len(kept) > len(covaria.match(a, b))  # More than the ratio test keeps.
        True
    """
    require_count("least_support", least_support)
    given = given_matches(a, b, matches, local_affines)
    found = given.correspondences
    return given.matches[count_support(found.points_a, found.points_b, found.maps) >= least_support]


def match_support(a: Located, b: Located, matches: MatchesLike) -> Array:
    """(k,): how many nearby matches agree with each match."""
    found = given_matches(a, b, matches).correspondences
    return count_support(found.points_a, found.points_b, found.maps)

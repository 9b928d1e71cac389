"""The identity of descriptors in version 1 of each format, which stored only their name."""

import re

from covaria.identity import EUCLIDEAN, DescriptorIdentity

# The digest of each projection that shipped with version 1. A refit must not change this table.
_PROJECTIONS = {
    "complex-filters": "0968fe74",
    "cross-correlation": "9c17a039",
    "differential-invariants": "139cf2ee",
    "differential-invariants-8": "e24db2d8",
    "dsp-sift": "9947a8b8",
    "gloh": "55f90c01",
    "gradient-moments": "252b6b73",
    "moments": "da41727b",
    "pca-sift": "a5b1526b",
    "rootsift": "699ac2c3",
    "shape-context": "196beb7d",
    "sift": "d6c7d62a",
    "spin": "fa3f16fd",
    "steerable-filters": "c90d9d55",
    "steerable-filters-13": "3a609a9d",
}
_UNPROJECTED = ("sift", "rootsift", "dsp-sift", "shape-context", "cross-correlation", "spin")
_NAME = re.compile(r"(?P<kind>.+?)(?P<raw>-raw)?(-(?P<own>[0-9a-f]{8}))?(?P<reduced>-to\d+)?")


def implied_identity(name: str | None) -> DescriptorIdentity:
    """Return what a name stood for: a built-in method with its defaults, or a user's own."""
    parts = _NAME.fullmatch(name or "")
    if not parts or parts["kind"] not in _PROJECTIONS:
        return DescriptorIdentity(name)
    if parts["own"]:
        weights = parts["own"]
    elif parts["reduced"] or not (parts["raw"] or parts["kind"] in _UNPROJECTED):
        weights = _PROJECTIONS[parts["kind"]]
    else:
        weights = ""
    return DescriptorIdentity(name, options="", version=1, weights=weights, metric=EUCLIDEAN)

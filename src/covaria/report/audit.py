"""The audit's part of the class report. templates/audit.html draws it."""

from collections.abc import Iterator
from typing import NamedTuple

from covaria.report.pictures import CARD_SIDE
from covaria.taxonomy.audit.duplicates import Duplicate
from covaria.taxonomy.audit.findings import Audit

SHOWN_CASES = 48


class Cases(NamedTuple):
    """What the page shows. A group of duplicates appears at most once in each list of pairs."""

    leaks: list[Duplicate]
    duplicates: list[Duplicate]
    mislabelled: list[int]


def shown_cases(audit: Audit) -> Cases:
    """Return the first cases of each kind."""

    def one_a_group(leak: bool) -> list[Duplicate]:
        pairs: dict[int, Duplicate] = {}
        for pair in audit.duplicates:
            if pair.leak == leak and len(pairs) < SHOWN_CASES:
                pairs.setdefault(audit.groups[pair.a], pair)
        return list(pairs.values())

    return Cases(one_a_group(True), one_a_group(False), audit.flagged[:SHOWN_CASES].tolist())


def audit_pictures(audit: Audit) -> Iterator[tuple[int, int]]:
    """Yield the position in `collection.everything` and the size of each image that it shows."""
    cases = shown_cases(audit)
    paired = (at for pair in cases.leaks + cases.duplicates for at in (pair.a, pair.b))
    return ((position, CARD_SIDE) for position in (*cases.mislabelled, *paired))

"""The audit's part of the class report. templates/audit.html draws it."""

from collections.abc import Iterator

from covaria.report.pictures import CARD_SIDE, MATCHES_SIDE
from covaria.taxonomy.audit.findings import Audit
from covaria.taxonomy.collection import Collection

SHOWN_CASES = 24


def audit_pictures(collection: Collection, audit: Audit) -> Iterator[tuple[int, int]]:
    """Yield the position in `collection.everything` and the size of each image that it shows."""
    for suspect in audit.mislabelled[:SHOWN_CASES]:
        yield collection.used[suspect.image], CARD_SIDE
    for pair in audit.near_duplicates[:SHOWN_CASES]:
        for image in pair.images:
            yield collection.used[image], MATCHES_SIDE if pair.matched else CARD_SIDE

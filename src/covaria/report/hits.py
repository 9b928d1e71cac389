"""The page of a search: each query, and its hits with the object outlined."""

from collections.abc import Iterable, Sequence

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.files.writing import PathLike
from covaria.imaging.decoding import image_size
from covaria.report.drawing import draw_outline
from covaria.report.page import image_uri, write_page
from covaria.search.hits import Hit

_SIDE = 360


def write_hits(path: PathLike, results: Iterable[tuple[PathLike, Sequence[Hit]]]) -> None:
    """Write one self-contained page for pairs of a query's file and its hits."""
    searches = [
        {
            "query": str(query),
            "picture": _picture(query, None),
            "hits": [(hit, _picture_of(hit)) for hit in hits],
            "verified": sum(hit.verified for hit in hits),
        }
        for query, hits in results
    ]
    write_page(path, "hits.html", title="Search results", searches=searches)


def _picture_of(hit: Hit) -> str | None:
    """None if the file is gone or is another image now, since a search needs only the index."""
    try:
        return _picture(hit.path, hit.outline) if image_size(hit.path) == hit.image_size else None
    except CovariaError:
        return None


def _picture(path: PathLike, outline: Array | None) -> str:
    return image_uri(draw_outline(path, outline, max_size=_SIDE))

"""covaria search"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covaria.cli.options import ALL_CORES, Workers

if TYPE_CHECKING:
    from covaria.search.hits import Hit


def run(
    index: Annotated[
        Path, typer.Argument(metavar="INDEX", help="The file that covaria index wrote.")
    ],
    queries: Annotated[
        list[str],  # The results repeat each as it was written.
        typer.Argument(metavar="QUERY", help="Images of what to find, or folders of them."),
    ],
    top: Annotated[
        int, typer.Option(min=1, metavar="K", help="List the best K hits of each query.")
    ] = 10,
    shortlist: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Rank the N most similar images by geometry."),
    ] = 100,
    mask: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="Use the query only where this is not black."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page with the object outlined."),
    ] = None,
    workers: Workers = ALL_CORES,
) -> None:
    """Find the indexed images that show an object.

    A hit is verified if its regions match the query's under one homography.
    Others only look similar.
    """
    from covaria.batch.index import ImageIndex
    from covaria.files.writing import json_text
    from covaria.imaging.decoding import image_size
    from covaria.runtime.tasks import map_tasks

    opened = ImageIndex.load(index)
    files = [file for query in queries for file in _files_of(query)]
    for file in files:
        image_size(file)

    def search(file: str) -> list["Hit"]:
        threads = max(workers // len(files), 1)
        return opened.search(file, top, mask=mask, shortlist=shortlist, workers=threads)

    results = list(zip(files, map_tasks(search, files, workers), strict=True))
    if as_json:
        plain = [{"query": file, "hits": list(map(_plain, hits))} for file, hits in results]
        print(json_text(plain), end="")
    else:
        for file, hits in results:
            _print_hits(file, hits)
    if out is not None:
        from covaria.report.hits import write_hits

        write_hits(out, results)
        print(f"The page is {out}", file=sys.stderr if as_json else sys.stdout)


def _files_of(query: str) -> list[str]:
    from covaria.sources.listing import find_sources

    found = find_sources([query])
    if found.single:
        return [query]
    folder = Path(query) if Path(query).is_dir() else found.root
    return [str(folder / name) for name in found.names]


def _plain(hit: "Hit") -> dict[str, object]:
    matrix, outline = hit.verification.matrix, hit.outline
    return {
        "name": hit.name,
        "score": hit.score,
        "matches": hit.matches,
        "verified": hit.verified,
        "homography": None if matrix is None else matrix.tolist(),
        "outline": None if outline is None else outline.round(1).tolist(),
    }


def _print_hits(query: str, hits: list["Hit"]) -> None:
    from covaria.cli.terminal import print_table

    verified = sum(hit.verified for hit in hits)
    print(f"{query}: {verified or 'no'} verified {'hits' if verified > 1 else 'hit'}")
    rows = [
        (hit.name, "yes" if hit.verified else "no", str(hit.matches), f"{hit.score:.2f}")
        for hit in hits
    ]
    if rows:
        print_table(["Image", "Verified", "Matches", "Score"], rows, labels=2)
    print()

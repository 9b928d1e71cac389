"""`covaria cache`."""

from typing import Annotated

import typer


def run(
    clear: Annotated[bool, typer.Option("--clear", help="Remove every entry.")] = False,
    limit: Annotated[
        float | None, typer.Option(metavar="GB", help="Keep at most this much from now on.")
    ] = None,
) -> None:
    """Show, limit or clear the cache that lets runs resume.

    The variable COVARIA_CACHE_DIR chooses another folder for it.
    """
    from rich.filesize import decimal

    from covaria.runtime.cache import Cache

    cache = Cache()
    if limit is not None:
        cache.set_limit(limit)
    if clear:
        cache.clear()
    usage = cache.usage()
    print(f"Folder: {cache.folder}")
    print(f"Entries: {usage.entries:,}")
    print(f"Size: {decimal(usage.size)}, of at most {decimal(usage.limit)}")

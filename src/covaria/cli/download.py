"""covaria download."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="oxford or caltech256 (1.2 GB).")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="NAME", help="Where to put it.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Another web folder with the same archives.")
    ] = None,
) -> None:
    """Fetch a public data set for bench or study, and print its folder."""
    from covaria.benchmark.datasets import DATASETS, download
    from covaria.cli.terminal import console, progress_bars

    with progress_bars() as progress:
        folder = download(name, out or name, mirror=mirror, progress=progress)
    console(stderr=True).print(f"Please cite: {DATASETS[name].credit}", soft_wrap=True)
    print(folder)

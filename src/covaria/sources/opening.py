"""From whatever the user gives to the reader that understands it."""

from pathlib import Path
from typing import Any

from covaria.errors import require
from covaria.sources.catalogue import Catalogue
from covaria.sources.examples import Example
from covaria.sources.layouts import folder_layout, table_layout
from covaria.sources.nesting import name_leaves


def read_source(source: Any, labels: Any = None, names: Any = None) -> Catalogue:
    """Every example of a source."""
    if isinstance(source, Catalogue):
        return source
    root = Path(source)
    require(root.exists(), f"the folder {root} does not exist")
    if root.is_dir():
        (members, loose), layout = folder_layout(root), "class folders"
    else:
        advice = "give a folder with one subfolder for each class, or a CSV of paths and labels"
        require(root.suffix.lower() in (".csv", ".tsv", ".txt"), f"{root} is a file; {advice}")
        root, (members, loose), layout = root.parent, table_layout(root), "a table"
    places = dict(sorted(name_leaves(members).items()))
    nesting = {name: parts[:-1] for name, parts in places.items()}
    catalogue = Catalogue(root, layout, classes=list(places), nesting=nesting)
    for name, parts in places.items():
        for path in members[parts]:
            catalogue.add(Example(path, name))
    for stray in loose:
        catalogue.add(Example(stray.path), stray.reason)
    return catalogue

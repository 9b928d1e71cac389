"""Which split an annotation file describes, and which of several files to read."""

from covaria.errors import CovariaError
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, Parts
from covaria.sources.labels import listed
from covaria.sources.splits import split_among, split_within


def split_of_annotations(file: File) -> str:
    """The split in the file's name, as in instances_val2017.json, or else in its folders."""
    return split_within(file.name) or split_among(file.folders)


def one_for_each_split(files: list[File], catalogue: Catalogue) -> list[File]:
    """The files without those that repeat others, which the catalogue notes.

    It is an error if two files in one folder describe the same split.
    """
    splits = {file: split_of_annotations(file) for file in files}
    parts = {split.lower() for split in splits.values()} - {"", "trainval"}
    # Such as all.json or trainval.json, beside train.json and val.json.
    wholes = [file for file in files if len(parts) > 1 and splits[file].lower() not in parts]
    if wholes:
        catalogue.notes.append(f"Not read, beside the splits' files: {_names(wholes)}.")
    kept: dict[tuple[Parts, str], File] = {}
    for file in files:
        if file not in wholes and kept.setdefault((file.folders, splits[file]), file) != file:
            both = _names([kept[file.folders, splits[file]], file])
            raise CovariaError(f"{catalogue.root} has the annotations {both}; give one of them")
    return list(kept.values())


def _names(files: list[File]) -> str:
    return listed("/".join(file.parts) for file in files)

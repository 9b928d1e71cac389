"""COCO: one JSON file for each split, which lists its images and their boxes."""

import json
import re

from covaria.errors import require
from covaria.sources.boxes.box import Box, from_sizes
from covaria.sources.boxes.coco_file import read_coco
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, FileTree, in_stored_order
from covaria.sources.layouts.annotation_files import one_for_each_split, split_of_annotations
from covaria.sources.layouts.finding import MISSING, ImageFinder, absent
from covaria.sources.splits import shared_splits

_LIST = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_USUAL_NAME = re.compile(r"instances_|.*(annotations|coco)", re.IGNORECASE)
# These come with COCO itself, beside the files of instances.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
# A folder with more holds a file for each image, and none for a whole split.
_MOST_FILES_A_FOLDER = 50


def is_coco(file: File) -> bool:
    """Whether a JSON file lists boxes as COCO does, or is what remains of such a file."""
    content = file.read()
    has_list = _LIST.search(content)
    if (
        has_list
        and b'"image_id"' in content
        and (b'"bbox"' in content or b'"segmentation"' in content)
    ):
        return True
    if not has_list and not _USUAL_NAME.match(file.name):
        return False
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return True
    return False


def coco_files(tree: FileTree) -> list[File]:
    """The annotation files of a tree."""
    folders: dict[tuple[str, ...], list[File]] = {}
    for file in tree.with_suffix(".json"):
        if not file.name.startswith(_OTHER_TASKS):
            folders.setdefault(file.folders, []).append(file)
    few = (
        file for files in folders.values() if len(files) <= _MOST_FILES_A_FOLDER for file in files
    )
    return [file for file in in_stored_order(few) if is_coco(file)]


def read_coco_set(files: list[File], finder: ImageFinder) -> Catalogue:
    """The boxes of some annotation files. Supercategories are the classes' categories."""
    catalogue = Catalogue(finder.root, "COCO boxes", declared=True)
    classes: dict[str, None] = {}
    for file in one_for_each_split(files, catalogue):
        coco = read_coco(file.path, file.read())
        classes |= dict.fromkeys(coco.categories.values())
        catalogue.nesting |= {name: (group,) for name, group in coco.supercategories.items()}
        split = split_of_annotations(file)
        keys = list(dict.fromkeys(coco.image_ids))
        names = [coco.images[key].file_name for key in keys]
        images = finder.find_all(names, file, [split] * len(names))
        require(
            any(images) or not names,
            f"no image of {file.path} is in {finder.root}, such as {(names or [''])[0]!r}",
        )
        splits = (
            [split] * len(keys) if split else shared_splits([one and one.folders for one in images])
        )
        found = dict(zip(keys, zip(images, splits, strict=True), strict=True))
        edges = from_sizes(coco.boxes).tolist()
        for key, category, edge, is_crowd in zip(
            coco.image_ids, coco.category_ids, edges, coco.crowd, strict=True
        ):
            (image, split), (name, size) = found[key], coco.images[key]
            label, box = coco.categories[category], Box._make([*edge, size])
            if image is None:
                catalogue.add(absent(name, file).example(label, split, box), MISSING)
            else:
                problem = "its box holds a crowd, not one object" if is_crowd else ""
                catalogue.add(image.example(label, split, box), problem)
    catalogue.classes = list(classes)
    catalogue.sort_by_path()
    return catalogue

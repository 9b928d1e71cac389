"""Which subfolders are splits, which hold masks, and whether a folder is a class or a category."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

from covaria.files.folders import is_image
from covaria.sources.file_tree import File, FileTree, Parts
from covaria.sources.folders.usual_names import may_hold_masks, original_of_mask, wraps_images
from covaria.sources.splits import prefix_of, role_of

# A train is also a vehicle, "valid" stands beside "invalid", and "pred" beside "prey".
_ALSO_CLASSES = frozenset({"train", "valid", "dev", "pred", "eval"})
_COVER = re.compile(r"folder|cover|front|albumart.*|preview|thumb(nail)?|icon", re.IGNORECASE)
_MOST_STRAYS = 2
_NEARLY_ALL = 0.8


@dataclass(eq=False)
class Folder:
    """A folder of a `FileTree`.

    Attributes:
        images: Those directly in it.
        children: Its subfolders by name.
        other_files: How many files directly in it are no images.
    """

    parts: Parts = ()
    images: list[File] = field(default_factory=list)
    children: dict[str, "Folder"] = field(default_factory=dict)
    other_files: int = 0

    @classmethod
    def of(cls, tree: FileTree) -> "Folder":
        """The top folder of a tree."""
        top = cls()
        for place in tree.empty_folders:
            top._made(place)
        for file in tree.files:
            folder = top._made(file.folders)
            if is_image(file.name):
                folder.images.append(file)
            else:
                folder.other_files += 1
        return top

    def _made(self, place: Parts) -> "Folder":
        folder = self
        for name in place:
            if name not in folder.children:
                folder.children[name] = Folder((*folder.parts, name))
            folder = folder.children[name]
        return folder

    @property
    def name(self) -> str:
        """The last of its parts."""
        return self.parts[-1]

    @cached_property
    def filled(self) -> list["Folder"]:
        """The subfolders with images somewhere below, by name."""
        children = (child for _, child in sorted(self.children.items()))
        return [child for child in children if child.images or child.filled]

    @cached_property
    def all_images(self) -> list[File]:
        """Its images and those of all folders below."""
        return self.images + [image for child in self.filled for image in child.all_images]

    @cached_property
    def stems(self) -> set[str]:
        """The names of `all_images`, without suffixes and without endings such as _mask."""
        return {original_of_mask(image.stem) or image.stem for image in self.all_images}

    @property
    def is_empty(self) -> bool:
        """Whether there is no file of any kind below it."""
        inner = all(child.is_empty for child in self.children.values())
        return inner and not self.images and not self.other_files

    @cached_property
    def wrappers(self) -> list["Folder"]:
        """The subfolders that only wrap images. "image" may also be a class, as beside "text"."""
        named = [child for child in self.filled if wraps_images(child.name)]
        others = (child for child in self.filled if child not in named)
        if all(may_hold_masks(child.name) for child in others):
            return named
        return [child for child in named if child.name.lower() != "image"]

    @cached_property
    def masks(self) -> list["Folder"]:
        """The subfolders that hold a mask or another picture for each image beside them."""
        return [one for one in self.filled if one not in self.wrappers and _holds_masks(one, self)]

    @cached_property
    def groups(self) -> list["Folder"]:
        """The other subfolders with images: splits, categories or classes."""
        return [one for one in self.filled if one not in self.masks and one not in self.wrappers]


def _holds_masks(folder: Folder, parent: Folder) -> bool:
    if any(_mirrors(folder, one.stems) and _mirrors(one, folder.stems) for one in parent.wrappers):
        return True
    if original := parent.children.get(original_of_mask(folder.name) or ""):
        # face_mask may be a class beside face, with its images numbered alike.
        is_clear = not folder.name.lower().endswith("mask") or role_of(original.name)
        return bool(is_clear) and _mirrors(folder, original.stems)
    if not may_hold_masks(folder.name):
        return False
    siblings = [child for child in parent.filled if not may_hold_masks(child.name)]
    if parent.wrappers or _mirrors(folder, {image.stem for image in parent.images}):
        return True
    if siblings and all(role_of(sibling.name) for sibling in siblings):
        return True
    if {child.name for child in folder.filled} & {sibling.name for sibling in siblings}:
        return True
    # Equal names prove nothing where every class numbers its images from 1.
    stems = set().union(*(sibling.stems for sibling in siblings))
    are_distinct = len(siblings) > 1 and len(stems) == sum(len(one.stems) for one in siblings)
    return are_distinct and _mirrors(folder, stems)


def _mirrors(folder: Folder, stems: set[str]) -> bool:
    return len(folder.stems & stems) >= _NEARLY_ALL * len(folder.stems)


def split_folders(folders: list[Folder], is_expected: bool) -> list[Folder]:
    """Those of one folder's subfolders that are splits.

    With `is_expected`, even a lone `train` is one, because the classes around it have splits.
    """
    named = [folder for folder in folders if role_of(folder.name)]
    others = [folder for folder in folders if folder not in named]

    def is_split(folder: Folder) -> bool:
        prefix, role = prefix_of(folder.name), role_of(folder.name)
        # Names such as bullet_train and steam_train end alike. Splits begin alike.
        has_partner = any(
            prefix_of(one.name) == prefix and role_of(one.name) != role for one in named
        )
        holds_classes = bool(folder.groups) and not folder.images
        if prefix:
            return has_partner or (holds_classes and len(folders) == 1)
        if folder.name.lower().rstrip("0123456789_- ") not in _ALSO_CLASSES:
            return True
        if not others:
            is_all_there_is = len(named) == len(folder.parts) == 1
            return has_partner or holds_classes or is_expected or is_all_there_is
        if has_partner:
            return bool(folder.groups) or len(others) < 2 or folder.name.lower() != "train"
        # As train/cat and train/dog beside a folder with a few samples.
        everything = sum(len(one.all_images) for one in folders)
        return holds_classes and len(folder.all_images) >= _NEARLY_ALL * everything

    return list(filter(is_split, named))


def class_in_split_names(splits: list[Folder]) -> bool:
    """Whether each name has a class before its split, as cat_train and dog_train have."""
    prefixes = {prefix_of(folder.name) for folder in splits}
    return len(prefixes) > 1 and all(prefixes) and not any(folder.groups for folder in splits)


def has_only_splits(folder: Folder) -> bool:
    """Whether all its images lie in subfolders that are named as splits are."""
    named = [role_of(child.name) and not prefix_of(child.name) for child in folder.groups]
    return bool(named) and all(named) and not folder.images


def is_category(folder: Folder, beside_categories: bool) -> bool:
    """Whether a folder with images and subfolders is a category, so that its images are strays."""
    groups = [child for child in folder.groups if not role_of(child.name)]
    if not groups or folder.wrappers:
        return False
    if all(_COVER.fullmatch(image.stem) for image in folder.images):
        return True
    is_few = len(folder.images) <= _MOST_STRAYS
    if len(groups) == 1:
        return is_few and beside_categories
    usual_size = median(len(child.all_images) for child in groups)
    return is_few or beside_categories or len(folder.images) < usual_size

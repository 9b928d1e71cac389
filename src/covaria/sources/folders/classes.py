"""One folder for each class, perhaps within categories, and within or around splits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, FileTree, Parts
from covaria.sources.folders.roles import (
    Folder,
    class_in_split_names,
    has_only_splits,
    is_category,
    split_folders,
)
from covaria.sources.folders.usual_names import (
    holds_annotations,
    may_hold_masks,
    original_of_mask,
    stands_for_no_class,
    wraps_images,
)
from covaria.sources.labels import composed, file_text, listed
from covaria.sources.splits import prefix_of, role_of

_JOINED = "Taken as one class with its subfolders"
_MASKS = "Passed over as masks"


def read_class_folders(tree: FileTree) -> Catalogue:
    """The classes of a tree. Splits, masks and stray files are never classes."""
    found = _Walk()
    found.visit(Folder.of(tree), (), "")
    places = {place for _, place, _ in found.images}
    categories = {place[:length] for place in places for length in range(len(place))} | {()}
    leaves = name_leaves(sorted((places | {place for place, _ in found.empty}) - categories))
    names = {place: name for name, place in leaves.items()}
    catalogue = Catalogue(
        tree.root,
        "class folders",
        classes=sorted(leaves),
        empty=[(split, names[place]) for place, split in found.empty if place in names],
        nesting={name: place[:-1] for name, place in leaves.items()},
    )
    for image, place, split in found.images:
        problem = "" if place in names else "it lies in no class's folder"
        catalogue.add(image.example(names.get(place), split), problem)
    for remark, folders in found.remarks.items():
        catalogue.notes.append(f"{remark}: {listed(map(file_text, folders))}.")
    return catalogue


def name_leaves(leaves: Iterable[Parts]) -> dict[str, Parts]:
    """Name each leaf by its last part, or by its whole path where that part recurs."""
    paths = list(leaves)
    uses = Counter(parts[-1] for parts in paths)
    return {parts[-1] if uses[parts[-1]] == 1 else "/".join(parts): parts for parts in paths}


@dataclass
class _Walk:
    """Finds each image's place, which is its class's name after those of its categories."""

    images: list[tuple[File, Parts, str]] = field(default_factory=list)
    empty: list[tuple[Parts, str]] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    # macOS and Windows write accents differently, so one class may have two spellings.
    spellings: dict[Parts, Parts] = field(default_factory=dict)

    def visit(self, folder: Folder, place: Parts, split: str, expect_splits: bool = False) -> None:
        """Sort out a folder that is the top, a split, a category, or a class without own images."""
        self._take(folder.images, place, split)
        children = self._without_masks(folder)
        wrappers = list(folder.wrappers)
        if split:
            wrappers += [child for child in children if _repeats_split(child, folder, split)]
        splits = [] if split else split_folders(children, expect_splits)
        rest = [child for child in children if child not in wrappers and child not in splits]
        has_class_first = class_in_split_names(splits)
        for child in splits:
            name = file_text(child.name)
            start = len(prefix_of(name)) if has_class_first else 0
            self.visit(child, (*place, name[: start - 1]) if start else place, name[start:])
        for child in wrappers:
            self.visit(child, place, split, expect_splits)
        if any(role_of(child.name) == "train" for child in splits):
            # Whatever stands beside the training split is another split, such as extra.
            for child in rest:
                self.visit(child, place, file_text(child.name))
        elif any(wrapper.groups for wrapper in wrappers):
            for child in rest:  # such as figures beside images/cat and images/dog
                self._take(child.all_images, (), split)
        elif wrappers and place and len(rest) == 1:
            self._take_all(rest[0], place, split)
            self._remark(_JOINED, folder.parts)
        else:
            self._visit_groups(rest, place, split)
            self._note_imageless(folder, place, split)

    def _visit_groups(self, folders: list[Folder], place: Parts, split: str) -> None:
        """Sort out folders that each are a class or a category."""
        expect_splits = sum(map(has_only_splits, folders)) > 1
        beside_categories = any(
            one.groups and not one.images and not has_only_splits(one) for one in folders
        )
        for folder in folders:
            inner = self._below(place, folder)
            if not folder.images or is_category(folder, beside_categories):
                self.visit(folder, inner, split, expect_splits)
                continue
            self._take_all(folder, inner, split)
            if any(not role_of(child.name) for child in folder.groups):
                self._remark(_JOINED, folder.parts)

    def _take_all(self, folder: Folder, place: Parts, split: str) -> None:
        self._take(folder.images, place, split)
        children = self._without_masks(folder)
        splits = [] if split else split_folders(children, is_expected=True)
        for child in children:
            self._take_all(child, place, file_text(child.name) if child in splits else split)

    def _take(self, images: list[File], place: Parts, split: str) -> None:
        stems = {image.stem for image in images}
        for image in images:
            if original_of_mask(image.stem) in stems:
                self._remark(_MASKS, image.parts)
            else:
                self.images.append((image, place, split))

    def _without_masks(self, folder: Folder) -> list[Folder]:
        for child in folder.masks:
            self._remark(_MASKS, child.parts)
        return [child for child in folder.filled if child not in folder.masks]

    def _note_imageless(self, folder: Folder, place: Parts, split: str) -> None:
        """Among classes, an empty folder is a class too, and holds a position in their order."""
        if not folder.groups or has_only_splits(folder):
            return
        filled = set(folder.filled)
        for name, child in sorted(folder.children.items()):
            if child in filled or (_has_other_role(name) and name != "train"):
                continue
            if child.is_empty:
                self._take_empty(child, place, split)
            else:
                self._remark("Passed over, without images", child.parts)

    def _take_empty(self, folder: Folder, place: Parts, split: str) -> None:
        inner = self._below(place, folder)
        groups = [one for one in folder.children.values() if not _has_other_role(one.name)]
        self.empty += [] if groups else [(inner, split)]
        for child in groups:
            self._take_empty(child, inner, split)

    def _below(self, place: Parts, folder: Folder) -> Parts:
        inner = (*place, file_text(folder.name))
        return self.spellings.setdefault(tuple(map(composed, inner)), inner)

    def _remark(self, remark: str, parts: Parts) -> None:
        self.remarks.setdefault(remark, []).append("/".join(parts))


def _has_other_role(name: str) -> bool:
    """Whether an empty folder of this name is unlikely to be a class."""
    return any(test(name) for test in (holds_annotations, may_hold_masks, wraps_images, role_of))


def _repeats_split(folder: Folder, parent: Folder, split: str) -> bool:
    """As in seg_train/seg_train/cat, train/train/1.jpg and test/unknown/1.jpg."""
    role = role_of(split)
    if folder.name == split and folder.groups and not folder.images:
        return True
    is_dummy = role != "train" and stands_for_no_class(folder.name)
    return len(parent.filled) == 1 and (is_dummy or (bool(role) and role_of(folder.name) == role))

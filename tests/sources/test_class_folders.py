import os

import pytest
from labelled_sets import pixels, reasons, sizes, write
from PIL import Image

from covaria import CovariaError
from covaria.files.pictures import picture_bytes
from covaria.files.writing import result_folder
from covaria.taxonomy import read_collection, read_reference


def made(root, folders, **options):
    """Two images in each folder. A name with a suffix is one file."""
    for name in folders.split():
        files = [name] if "." in name or name.endswith("/") else [f"{name}/a.jpg", f"{name}/b.JPG"]
        write(root, dict.fromkeys(files, b""))
    return read_collection(root, **options)


PETS = {"cat": 2, "dog": 2}


@pytest.mark.parametrize(
    ("folders", "training", "splits"),
    [
        ("train/cat train/dog val/cat", PETS, {"train": 4, "val": 2}),
        ("train/cat train/dog", PETS, {"train": 4}),
        ("set/Training/cat set/Training/dog set/Test/cat", PETS, {"Training": 4, "Test": 2}),
        ("train/cat train/dog test", PETS, {"train": 4, "test": 2}),
        ("train/cat train/dog test/unknown", PETS, {"train": 4, "test": 2}),
        ("train/cat train/dog test/test", PETS, {"train": 4, "test": 2}),
        ("train/cat train/dog test/cat extra/cat", PETS, {"train": 4, "test": 2, "extra": 2}),
        ("train/cat train/dog train/x/ sample.jpg", PETS, {"train": 4}),
        ("a_train/a_train/cat a_train/a_train/dog a_pred", PETS, {"a_train": 4, "a_pred": 2}),
        ("train/cat/images train/dog/images val/images", PETS, {"train": 4, "val": 2}),
        ("images/train/cat images/train/dog images/val/dog", PETS, {"train": 4, "val": 2}),
        ("cat/train cat/val dog/train dog/val", PETS, {"train": 4, "val": 4}),
        ("cat/train cat/val dog/train", PETS, {"train": 4, "val": 2}),
        ("cat_train cat_test dog_train dog_test", PETS, {"train": 4, "test": 4}),
        ("cat/train dog/train", PETS, {"train": 4}),
        ("cat cat/test dog", PETS, {"": 4, "test": 2}),
        ("cat dog test", PETS, {"": 4, "test": 2}),
        ("cat dog unlabeled", PETS, {"": 4, "unlabeled": 2}),
        ("cat dog val", PETS, {"": 4, "val": 2}),
        ("val/cat val/dog test/cat", PETS, {"val": 4, "test": 2}),
        ("train/train train/bus val/train", {"bus": 2, "train": 2}, {"train": 4, "val": 2}),
        ("train/\xe9 train/o val/e\u0301", {"o": 2, "\xe9": 2}, {"train": 4, "val": 2}),
    ],
)
def test_the_similarity_comes_from_the_training_split(tmp_path, folders, training, splits):
    collection = made(tmp_path, folders)
    assert sizes(collection) == training
    assert collection.reading.splits == splits
    assert read_collection(tmp_path, split="all").classes == collection.classes


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ("bus train train/more", {"bus": 2, "train": 4}),
        ("rail/train road/bus road/car", {"bus": 2, "car": 2, "train": 2}),
        ("rail/toy_train rail/old_train", {"old_train": 2, "toy_train": 2}),
        ("rail/toy_train rail/blood_test", {"blood_test": 2, "toy_train": 2}),
        ("dev1 dev2", {"dev1": 2, "dev2": 2}),
        ("image text", {"image": 2, "text": 2}),
        ("valid invalid", {"invalid": 2, "valid": 2}),
        ("mask no_mask wrong", {"mask": 2, "no_mask": 2, "wrong": 2}),
        ("face face_mask", {"face": 2, "face_mask": 2}),
        ("hats masks", {"hats": 2, "masks": 2}),
        ("猫 кошка قطة 🐈", {"кошка": 2, "قطة": 2, "猫": 2, "🐈": 2}),
    ],
)
def test_a_class_may_be_named_like_a_split_or_a_mask(tmp_path, folders, classes):
    collection = made(tmp_path, folders)
    assert (sizes(collection), collection.reading.splits, collection.skipped) == (classes, {}, ())


@pytest.mark.parametrize("folders", ["train test", "train val test", "Train/Train Test/Test"])
def test_splits_without_labels_are_never_classes(tmp_path, folders):
    with pytest.raises(CovariaError, match="but no classes in them"):
        made(tmp_path, folders)


def test_a_split_is_chosen_by_name_or_by_role(tmp_path):
    collection = made(tmp_path, "train/cat train/dog valid/cat valid/dog valid/dog/c.jpg")
    assert "Splits: train (4), valid (5). The similarity comes from train." in str(
        collection.reading
    )
    assert sizes(read_collection(tmp_path, split="val")) == {"cat": 2, "dog": 3}
    assert sizes(read_collection(tmp_path, split="all")) == {"cat": 4, "dog": 5}
    with pytest.raises(CovariaError, match="choose from train, valid, all"):
        read_collection(tmp_path, split="test")
    with pytest.raises(CovariaError, match="has no splits"):
        read_collection(tmp_path / "train", split="test")


@pytest.mark.parametrize(
    "folders",
    [
        "cat/images cat/masks dog/images dog/masks",
        "cat/images cat/lungs dog/images dog/lungs",
        "cat cat/masks dog dog/masks",
        "images/cat images/dog masks/cat masks/dog",
        "cat dog annotations/cat annotations/dog",
        "cat dog cat_masks dog_gt",
        "train/cat train/dog ground_truth/cat",
        "cat dog cat/a_mask.png dog/b_mask_1.png",
        "cat/1.jpg cat/2.jpg dog/3.jpg dog/4.jpg masks/1.png masks/3.png",
    ],
)
def test_masks_are_neither_classes_nor_images(tmp_path, folders):
    collection = made(tmp_path, folders)
    assert (sizes(collection), len(collection.everything)) == (PETS, 4)
    assert "Passed over as masks" in str(collection.reading)


@pytest.mark.parametrize(
    ("folders", "stray"),
    [
        ("animal/cat animal/dog", "animal/folder.jpg"),
        ("animal/cat animal/dog", "animal/IMG_1.jpg"),
        ("pet/cat wild/dog", "wild/IMG_1.jpg"),
        ("images/cat images/dog", "figures/plot.png"),
        ("animal/cat animal/dog", "animal/images/logo.png"),
        ("cat dog", "overview.png"),
    ],
)
def test_a_stray_image_merges_no_classes(tmp_path, folders, stray):
    collection = made(tmp_path, f"{folders} {stray}")
    assert sizes(collection) == PETS
    assert reasons(collection) == {stray: "it lies in no class's folder"}


def test_our_own_output_is_no_data(tmp_path):
    drawing = picture_bytes(Image.fromarray(pixels(0)))
    write(tmp_path, {"plots/1.png": drawing, "plots/2.png": drawing, "cat/pair.png": drawing})
    with result_folder(tmp_path / "result", "taxonomy", ["images.csv"]) as drafts:
        (drafts / "images.csv").write_text("path,label\ncat/a.jpg,cat\n")
    collection = made(tmp_path, "cat dog out/cat/a.jpg.regions.png out/cat/b.jpg.regions.png")
    assert (sizes(collection), collection.source_classes) == (PETS, ("cat", "dog"))
    assert (collection.skipped, collection.reading.notes) == ((), ())


def test_thin_and_empty_classes_are_named_and_keep_their_positions(tmp_path, caplog):
    collection = made(tmp_path, "ant/only.jpg cat cow/ dog docs/notes.txt")
    assert collection.classes == ("cat", "dog")
    assert collection.source_classes == ("ant", "cat", "cow", "dog")
    assert "fewer than two images: 'ant', 'cow'" in caplog.text
    assert reasons(collection) == {"ant/only.jpg": "no other usable image in its class"}
    assert "without images: 'docs'" in str(collection.reading)


def test_positions_are_those_of_the_training_folders(tmp_path):
    collection = made(tmp_path, "train/cat train/dog test/ant test/cat")
    assert collection.source_classes == ("cat", "dog")
    assert {example.label for example in collection.everything} == {"ant", "cat", "dog"}


def test_raw_files_are_not_overlooked(tmp_path):
    assert sizes(made(tmp_path, "cat/a.NEF cat/b.CR2 dog/a.ARW dog/b.dng")) == PETS


def test_categories_within_splits_stay_categories(tmp_path):
    collection = made(tmp_path, "train/pet/cat train/wild/fox val/pet/cat")
    assert collection.nesting == {"cat": ("pet",), "fox": ("wild",)}


def test_a_reference_folder_is_read_by_the_same_rules(tmp_path):
    made(tmp_path, "train/pet/cat train/pet/dog train/pet/folder.jpg train/wild/fox/ test/pet/cat")
    assert read_reference(tmp_path).paths == {"cat": ("pet",), "dog": ("pet",), "fox": ("wild",)}


def test_links_are_followed_and_loops_and_pipes_are_not(tmp_path):
    made(tmp_path / "store", "cat dog")
    root = tmp_path / "root"
    (root / "cat").mkdir(parents=True)
    (root / "dog").symlink_to(tmp_path / "store/dog")
    for name in ("a.jpg", "b.JPG"):
        (root / "cat" / name).symlink_to(tmp_path / "store/cat" / name)
    loops = {"self": "self", "one": "two", "two": "one", "cat/up": "../..", "dog/up": ".."}
    for name, target in loops.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "cat/pipe.jpg")
    assert sizes(read_collection(root)) == PETS


def test_each_class_and_split_is_sampled(tmp_path):
    extra = "train/cat/c.jpg test/cat/c.jpg"
    collection = made(tmp_path, f"train/cat train/dog test/cat {extra}", per_class=2)
    assert (sizes(collection), len(collection.everything)) == (PETS, 6)
    assert [one.path for one in collection.examples] == list(collection.paths)
    assert sizes(read_collection(tmp_path, split="all", per_class=4)) == {"cat": 4, "dog": 2}


def test_names_make_classes_readable_and_keep_their_order(tmp_path):
    (tmp_path / "words.txt").write_text("n00000001 zebra\nn00000002 ant, emmet\n")
    collection = made(tmp_path, "n00000001 n00000002", names=tmp_path / "words.txt")
    assert collection.classes == collection.source_classes == ("zebra", "ant")
    with pytest.raises(CovariaError, match="the names fit no class"):
        read_collection(tmp_path, names=["zebra", "ant"])


def test_a_list_of_names_is_not_shifted_onto_labels_from_one(tmp_path):
    with pytest.raises(CovariaError, match="count from 1"):
        made(tmp_path, "1 2", names=["cat", "dog"])

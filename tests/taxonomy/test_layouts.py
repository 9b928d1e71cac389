import os
import shutil

import numpy as np
import pytest

from covaria import CovariaError, class_similarity, embedding_similarity
from covaria.taxonomy import read_collection


def made(root, folders):
    for folder in folders.split():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for name in ("a.jpg", "b.JPG"):
            (root / folder / name).touch()
    return read_collection(root)


@pytest.mark.parametrize(
    ("folders", "sizes", "skipped"),
    [
        ("train/cat train/dog val/cat", {"cat": 4, "dog": 2}, 0),
        ("train/cat train/dog", {"cat": 2, "dog": 2}, 0),
        ("set/Training/cat set/Training/dog set/Test/cat", {"cat": 4, "dog": 2}, 0),
        ("set/train/cat set/train/dog set/test", {"cat": 2, "dog": 2}, 2),
        ("seg_train/seg_train/cat seg_test/seg_test/dog seg_pred", {"cat": 2, "dog": 2}, 2),
        ("train train/cat val2017/dog", {"cat": 2, "dog": 2}, 2),
        ("train/n1/images train/n2/images val/images", {"n1": 2, "n2": 2}, 2),
        ("cat/train cat/val dog/train dog/val", {"cat": 4, "dog": 4}, 0),
        ("cat/train cat/val dog/train", {"cat": 4, "dog": 2}, 0),
        ("train/train train/bus val/train", {"bus": 2, "train": 4}, 0),
        ("bus train train/more", {"bus": 2, "train": 4}, 0),
        ("rail/train road/bus road/car", {"bus": 2, "car": 2, "train": 2}, 0),
        ("train/\xe9 train/o val/e\u0301", {"o": 2, "\xe9": 4}, 0),
        ("train test", {"test": 2, "train": 2}, 0),
        ("rail/toy_train rail/old_train", {"old_train": 2, "toy_train": 2}, 0),
        ("猫 кошка قطة 🐈", {"кошка": 2, "قطة": 2, "猫": 2, "🐈": 2}, 0),
    ],
)
def test_splits_are_joined_and_a_train_may_be_a_class(tmp_path, folders, sizes, skipped):
    collection = made(tmp_path, folders)
    assert dict(zip(collection.classes, collection.sizes.tolist(), strict=True)) == sizes
    assert len(collection.skipped) == skipped


def test_categories_within_splits_stay_categories(tmp_path):
    collection = made(tmp_path, "train/pet/cat train/wild/fox val/pet/cat")
    assert collection.nesting == {"cat": ("pet",), "fox": ("wild",)}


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
    collection = read_collection(root)
    assert (collection.classes, collection.sizes.tolist()) == (("cat", "dog"), [2, 2])


def test_a_table_gives_the_result_of_the_folders(folder):
    rows = [f"{p.parent.name};x;images\\{p.parent.name}\\{p.name}" for p in folder.glob("*/*")]
    rows += [rows[0], "cup;x;images/gone.jpg", ";x;images/unsorted.jpg"]
    table = folder.parent / "Labels.CSV"
    table.write_text("\r\n".join(["Label;Split;File name", *rows]), encoding="utf-8-sig")
    found = class_similarity(table)
    assert np.array_equal(found.matrix, class_similarity(folder).matrix)
    reasons = [case.reason for case in found.collection.skipped]
    assert reasons == ["it has no label", "No such file or directory"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,cat\nb.jpg,cat", "columns 'path' and 'label'"),
        ("path,label\na.jpg,cat", "paths start at the table's folder"),
        ("path,label\n,cat", "'cat' without a path"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(CovariaError, match=message):
        read_collection(tmp_path / "labels.csv")


def test_labels_that_differ_in_case_alone_are_told(tmp_path, caplog):
    rows = "path,label\nlabels.csv,\xe9\n2,e\u0301\n3,\xc9\n4,\xc9\n"
    (tmp_path / "labels.csv").write_text(rows, encoding="utf-8")
    assert read_collection(tmp_path / "labels.csv").classes == ("\xc9", "\xe9")
    assert "different classes" in caplog.text


def test_an_image_in_two_splits_counts_once(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "splits/train")
    shutil.copytree(folder / "cup", tmp_path / "splits/val/cup")
    joined = class_similarity(tmp_path / "splits")
    assert np.array_equal(joined.matrix, class_similarity(folder).matrix)


def test_a_class_a_hundred_times_larger_moves_no_similarity():
    random = np.random.default_rng(0)
    centres = random.normal(size=(6, 64))

    def matrix(first_size):
        labels = np.repeat(np.arange(6), [first_size, *[40] * 5])
        vectors = centres[labels] + random.normal(size=(len(labels), 64))
        return embedding_similarity(vectors, labels).matrix

    assert np.abs(matrix(4000) - matrix(40)).max() < 0.1

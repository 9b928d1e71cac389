import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from covaria import CovariaError, class_similarity, embedding_similarity
from covaria.taxonomy import read_collection


def files(collection):
    return [collection.shown(path) for path in collection.paths]


def reasons(similarity):
    collection = similarity.collection
    return {collection.shown(case.path): case.reason for case in collection.skipped}


def test_litter_is_not_data(folder):
    clean = files(read_collection(folder))
    for hidden in (".ipynb_checkpoints", "__MACOSX/cup", "cup/.thumbnails", "cup/@eaDir"):
        shutil.copytree(folder / "spoon", folder / hidden)
    for name in (".DS_Store", "cup/Thumbs.db", "cup/._view-01.jpg", "cup/notes.txt"):
        (folder / name).write_bytes(b"litter")
    (folder / "annotations").mkdir()
    (folder / "cup" / "loop").symlink_to(folder)
    collection = read_collection(folder)
    assert (files(collection), collection.skipped) == (clean, ())


def test_suffixes_in_any_case_and_subfolders_of_a_class_count(folder):
    (folder / "cup/more").mkdir()
    (folder / "cup/view-01.jpg").rename(folder / "cup/more/VIEW.JPEG")
    assert read_collection(folder).sizes.tolist() == [4, 4, 4, 4]


def test_classes_of_one_name_under_different_parents_stay_distinct(folder, tmp_path):
    for old, new in {"cup": "animal/bat", "spoon": "sport/bat", "camera": "sport/ball"}.items():
        shutil.copytree(folder / old, tmp_path / "nested" / new)
    collection = read_collection(tmp_path / "nested")
    assert collection.classes == ("animal/bat", "ball", "sport/bat")
    assert collection.nesting["ball"] == ("sport",)


def test_a_subset_has_the_first_images_of_the_named_classes(folder):
    subset = read_collection(folder).subset(["spoon", "cup"], per_class=2)
    assert files(subset) == [f"{name}/view-0{n}.jpg" for name in ("cup", "spoon") for n in (1, 2)]
    assert subset.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_copies_within_a_class_change_nothing(folder, measure):
    clean = class_similarity(folder, measure)
    with Image.open(folder / "cup/view-01.jpg") as image:
        image.save(folder / "cup/z-again.jpg", quality=60)
        image.resize((137, 137), Image.Resampling.LANCZOS).save(folder / "cup/z-small.png")
        ImageOps.mirror(image).save(folder / "cup/z-mirrored.png")
    shutil.copy(folder / "cup/view-01.jpg", folder / "cup/z-same.jpg")
    untidy = class_similarity(folder, measure)
    assert np.array_equal(untidy.matrix, clean.matrix)
    assert list(reasons(untidy).values()) == ["a copy of cup/view-01.jpg"] * 4
    assert not class_similarity(folder, measure, keep_copies=True).collection.skipped


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_a_copy_in_another_class_is_not_compared_with_its_original(folder, measure):
    shutil.copytree(folder / "cup", folder / "mug")
    result = class_similarity(folder, measure)
    cup, mug = map(result.classes.index, ["cup", "mug"])
    assert result.means[cup, mug] == pytest.approx(result.means[cup, cup], rel=1e-5)


def test_a_small_change_to_a_picture_is_no_copy(folder):
    with Image.open(folder / "cup/view-01.jpg") as image:
        image.paste("blue", (100, 100, 110, 110))
        image.save(folder / "cup/scratched.png")
    assert not class_similarity(folder).collection.skipped


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_unreadable_images_are_skipped_and_featureless_ones_kept(folder, measure):
    (folder / "cup/cut.jpg").write_bytes((folder / "cup/view-01.jpg").read_bytes()[:900])
    (folder / "cup/empty.png").touch()
    (folder / "blank").mkdir()
    for name, size in {"a": (60, 60), "b": (60, 60), "dot": (1, 1), "line": (900, 1)}.items():
        Image.new("L", size, 128).save(folder / f"blank/{name}.png")
    result = class_similarity(folder, measure)
    assert set(reasons(result)) == {"cup/cut.jpg", "cup/empty.png"}
    assert result.collection.sizes.tolist() == [4] * 5
    assert np.isfinite(result.matrix).all()


def test_a_class_that_loses_its_images_is_left_out_aloud(folder, caplog):
    for number in (2, 3, 4):
        (folder / f"cup/view-0{number}.jpg").write_text("broken")
    result = class_similarity(folder, reference={"cup": "a", "spoon": "a", "camera": "b"})
    assert result.classes == ("camera", "gravel", "spoon")
    assert result.reference.classes == ("camera", "spoon")
    assert "'cup'" in caplog.text
    assert len(reasons(result)) == 4


def test_nothing_readable_is_an_error(folder):
    for path in folder.glob("*/*"):
        path.write_text("broken")
    with pytest.raises(CovariaError, match="not an image"):
        class_similarity(folder)


def test_an_image_in_two_splits_counts_once(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "splits/train")
    shutil.copytree(folder / "cup", tmp_path / "splits/val/cup")
    joined = class_similarity(tmp_path / "splits", split="all")
    assert np.array_equal(joined.matrix, class_similarity(folder).matrix)


def test_a_class_a_hundred_times_larger_moves_no_similarity():
    random = np.random.default_rng(0)
    centres = random.normal(size=(6, 64))

    def matrix(first_size):
        labels = np.repeat(np.arange(6), [first_size, *[40] * 5])
        vectors = centres[labels] + random.normal(size=(len(labels), 64))
        return embedding_similarity(vectors, labels).matrix

    assert np.abs(matrix(4000) - matrix(40)).max() < 0.1

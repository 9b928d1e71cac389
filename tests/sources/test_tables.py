import pandas as pd
import pytest
from labelled_sets import content, expected, png, reasons, sizes, two_splits, write

from covaria import CovariaError, class_similarity
from covaria.taxonomy import read_collection

NAMES = two_splits()
ROWS = [name.split("/") for name in NAMES]


def table(header, rows):
    return "\n".join([header, *rows]) + "\n"


def test_a_table_gives_the_result_of_the_folders(tmp_path):
    write(tmp_path / "images", " ".join(NAMES))
    rows = [f"{label};x;images\\{split}\\{label}\\{name}" for split, label, name in ROWS]
    rows += [rows[0], "cat;x;images/train/gone.jpg", ";x;images/unsorted.jpg"]
    path = tmp_path / "Labels.CSV"
    path.write_text("\r\n".join(["Label;Source;File name", *rows]), encoding="utf-8-sig")
    collection = class_similarity(path, "pooled").collection
    assert collection.paths == read_collection(tmp_path / "images").paths
    assert list(reasons(collection).values()) == ["it has no label", "No such file or directory"]
    told = str(collection.reading)
    assert "image from 'File name', label from 'Label'" in told
    assert "Columns that were not used: 'Source'" in told


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_a_column_gives_the_splits(tmp_path, suffix):
    write(tmp_path, {f"{number}.png": png(name) for number, name in enumerate(NAMES)})
    rows = [(f"{number}.png", label, split) for number, (split, label, _) in enumerate(ROWS)]
    frame, path = pd.DataFrame(rows, columns=["file", "class", "split"]), tmp_path / f"t.{suffix}"
    getattr(frame, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(suffix, "to_csv"))(path)
    assert content(path) == content(tmp_path) == expected(NAMES)
    assert sizes(read_collection(path)) == {"cat": 3, "dog": 3}


@pytest.mark.parametrize(
    ("name", "header", "folder"),
    [
        ("train_labels.csv", "id,label", "train"),
        ("labels.csv", "id,breed", "train"),
        ("train.csv", "image_id,target", "train_images"),
        ("annotations/train.csv", "id_code,diagnosis", "images/train/train"),
    ],
)
def test_kaggles_ids_find_their_files(tmp_path, name, header, folder):
    # The test images are numbered anew, so only the folder tells them apart.
    write(tmp_path, " ".join(f"{place}/00{n}.png" for place in (folder, "test") for n in range(4)))
    rows = [f"00{number},{label}" for number, label in enumerate([10, 10, 9, 9])]
    write(tmp_path, {name: table(header, rows), "sample_submission.csv": table(header, rows)})
    for source in tmp_path / name, tmp_path:
        collection = read_collection(source)
        assert collection.classes == ("9", "10")
        assert {path.parent for path in collection.paths} == {tmp_path / folder}
    assert [one.label for one in collection.everything if one.split == "test"] == [None] * 4


def test_paths_of_another_machine_are_found_by_their_ends(tmp_path):
    write(tmp_path, " ".join(NAMES))
    rows = [f"/kaggle/input/pets/{name},{name.split('/')[1]}" for name in NAMES]
    write(tmp_path, {"t.csv": table("path,label", rows)})
    assert content(tmp_path / "t.csv") == expected(NAMES)


def test_each_split_may_have_its_own_metadata(tmp_path):
    write(tmp_path, {f"{s}/{label}{name}": png(f"{s}/{label}/{name}") for s, label, name in ROWS})
    for split in "train", "test":
        rows = [f"{label}{name},{label}" for own, label, name in ROWS if own == split]
        write(tmp_path, {f"{split}/metadata.csv": table("file_name,label", rows)})
    assert content(tmp_path) == expected(NAMES)


def test_a_missing_training_image_is_not_taken_from_the_test_folder(tmp_path):
    write(tmp_path, " ".join(f"{split}/{n}.png" for split in ("train", "test") for n in range(5)))
    (tmp_path / "train/4.png").unlink()
    write(tmp_path, {"labels.csv": table("id,label", [f"{n},{n % 2}" for n in range(5)])})
    assert reasons(read_collection(tmp_path / "labels.csv")) == {"4": "No such file or directory"}


def test_a_table_overrules_folders_that_are_mere_parts(tmp_path):
    write(tmp_path, " ".join(f"part_{n // 2}/{n}.png" for n in range(4)))
    write(tmp_path, {"labels.csv": table("id,label", [f"{n},{'xy'[n % 2]}" for n in range(4)])})
    assert read_collection(tmp_path).classes == ("x", "y")


def test_a_column_for_each_class(tmp_path):
    write(tmp_path, "a.png b.png c.png d.png")
    rows = ["a.png, 1, 0", "b.png, 1, 0", "c.png, 0, 1", "d.png, 0, 1"]
    write(tmp_path, {"_classes.csv": table("filename, cat, dog", rows)})
    assert sizes(read_collection(tmp_path)) == {"cat": 2, "dog": 2}
    write(tmp_path, {"_classes.csv": table("filename, cat, dog", [*rows, "a.png, 1, 1"])})
    with pytest.raises(CovariaError, match="line 6: an image may have only one label"):
        read_collection(tmp_path)


def test_a_named_column_gives_the_labels(tmp_path):
    write(tmp_path, "a.png b.png c.png d.png")
    rows = ["a.png,x,u", "b.png,x,v", "c.png,y,u", "d.png,y,v"]
    write(tmp_path, {"t.csv": table("path,colour,shape", rows)})
    with pytest.raises(CovariaError, match="--label-column"):
        read_collection(tmp_path / "t.csv")
    assert read_collection(tmp_path / "t.csv", "shape").classes == ("u", "v")


def test_class_folders_win_over_a_table_beside_them_and_say_so(tmp_path):
    write(tmp_path, " ".join(NAMES))
    write(tmp_path, {"t.csv": table("path,label", [f"{name},x" for name in NAMES])})
    assert "The labels in 't.csv' were not used" in str(read_collection(tmp_path).reading)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,cat\nb.jpg,cat", "columns 'path' and 'label'"),
        ("path,label\na.jpg,cat", "paths start at the table's folder"),
        ("path,label\n,cat", "'cat' without a path"),
        ("id,label\n1,cat", r"'1' may be .*small.1\.png"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, message):
    write(tmp_path, {"labels.csv": text, "large/1.png": b"", "small/1.png": b""})
    with pytest.raises(CovariaError, match=message):
        read_collection(tmp_path / "labels.csv")


def test_labels_that_differ_in_case_alone_are_told(tmp_path, caplog):
    write(tmp_path, {"t.csv": "path,label\n1,\xe9\n2,e\u0301\n3,\xc9\n4,\xc9\n"})
    write(tmp_path, "1 2 3 4")
    assert read_collection(tmp_path / "t.csv").classes == ("\xc9", "\xe9")
    assert "different classes" in caplog.text

import pytest

from covaria import CovariaError
from covaria.files.pictures import DRAWING
from covaria.files.writing import result_folder, whole_file


def write(out, text, kind="test", names=("a.csv",)):
    with result_folder(out, kind, ["a.csv", "b.csv"]) as drafts:
        for name in names:
            (drafts / name).write_text(text)


def test_a_rerun_replaces_its_own_results_and_leaves_no_stale_one(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "first", names=("a.csv", "b.csv"))
    write(tmp_path, "second")
    visible = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert visible == {"a.csv": "second", "notes.txt": "mine"}


@pytest.mark.parametrize("earlier", [None, "test", "another"])
def test_other_files_are_never_replaced(tmp_path, earlier):
    if earlier:
        write(tmp_path, "mine" if earlier == "another" else "before an edit", earlier)
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(CovariaError, match=r"a\.csv is not an unchanged result"):
        result_folder(tmp_path, "test", ["a.csv"]).__enter__()
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_failure_leaves_nothing_behind(tmp_path):
    def interrupted():
        with whole_file(tmp_path / "new" / "deep" / "a.csv", DRAWING) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_an_unwritable_folder_is_found_on_entry(tmp_path, out):
    (tmp_path / "file").touch()
    with pytest.raises(CovariaError, match="cannot write into"):
        result_folder(tmp_path / out, "test", ["a.csv"]).__enter__()

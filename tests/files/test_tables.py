import pytest

from covaria.files.tables import read_table, write_table


def test_text_survives_and_is_no_formula(tmp_path):
    names = ["007", "NA", "=SUM(A1)", "'=x", "-1", "@a", 'a,"b";c', "'tis", "<b>é</b>"]
    write_table(tmp_path / "t.csv", [names, [-1.5, None, float("nan"), *range(6)]])
    assert read_table(tmp_path / "t.csv") == [names, ["-1.5", "", "", *"012345"]]
    assert ",=" not in (tmp_path / "t.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("delimiter", ";\t")
def test_tables_as_spreadsheets_save_them(tmp_path, delimiter):
    text = "\ufeffname;value\r\n;\r\na;0,5\r\n\r\nb;1,5\r\n".replace(";", delimiter)
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv") == [["name", "value"], ["a", "0,5"], ["b", "1,5"]]

import json
import os

from hypothesis import given
from hypothesis import strategies as st

from covaria.files.names import as_unicode, from_unicode, with_ending
from covaria.files.writing import json_text


@given(st.binary(max_size=20))
def test_any_file_name_comes_back_from_text(name):
    text = name.decode(errors="surrogateescape")
    assert from_unicode(as_unicode(text).encode().decode()) == text
    assert json.loads(json_text(text).encode()) == text


def test_a_name_that_is_too_long_is_shortened_and_stays_distinct():
    assert with_ending("a/" + "x" * 251, ".npz") == "a/" + "x" * 251 + ".npz"
    first, second = (with_ending("a/" + "猫" * 84 + last, ".npz") for last in "12")
    assert first != second
    assert first.startswith("a/猫猫")
    assert first.endswith(".npz")
    assert len(os.fsencode(first.removeprefix("a/"))) <= 255

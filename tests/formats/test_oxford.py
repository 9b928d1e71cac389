from dataclasses import replace

import numpy as np
import pytest
from naive_protocols import two_views

from covaria import CovariaError, Features, read_features, write_features

ROWS = "10 20 1 0.5 1\n30.5 40 0.25 0 0.0625\n"
ELLIPSES = np.array([[10, 20, 1, 0.5, 1], [30.5, 40, 0.25, 0, 0.0625]])


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "a.hesaff").write_bytes(text.encode())
        return read_features(tmp_path / "a.hesaff", **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        f"1.0\n2\n{ROWS}",
        f"1\n2\n{ROWS}\n\n",
        f"0\n2\n{ROWS}".rstrip(),
        f"# regions\n1.0\n2\n{ROWS}",
        f"\ufeff1.0\n2\n{ROWS}".replace("\n", " \r\n").replace(" ", "\t"),
        f"1.0 2 {ROWS}".replace("\n", " "),
        f"1.0\n2\n{ROWS}".replace(" ", "\n"),
    ],
)
def test_region_files_as_people_write_them(read, text):
    features = read(text)
    assert features.ellipses == pytest.approx(ELLIPSES)
    assert features.descriptors is None


def test_a_descriptor_of_length_one_is_told_by_the_rows(read):
    assert read("1\n2\n" + ROWS.replace("\n", " 7\n")).descriptors.tolist() == [[7], [7]]


@pytest.mark.parametrize(
    "text",
    [
        "2\n1\n5 6 900 2 1.57079633 1 0 0 2 0 0 0.5 3 4\n",
        "2\n1\n5 6 900 6 1.57079633 0 1 0 0 2 0 0 0.5 3 4\n",
        "#comments: x y cornerness\n1\n13\n2\n5 6 900 6 1.57079633 0 1 0 0 2 0 0 0.5 3 4\n",
    ],
)
def test_the_variants_of_format_2_give_one_frame(read, text):
    features = read(text)
    assert features.frames[0] == pytest.approx(np.array([[0, -12, 5], [3, 0, 6]]), abs=1e-6)
    assert (features.response.tolist(), features.descriptors.tolist()) == ([900], [[3, 4]])
    unoriented = read(text.replace("1.57079633", "1000"))
    assert unoriented.frames[0].tolist() == [[12, 0, 5], [0, 3, 6]]


def test_magnification_and_image_size(read):
    features = read(f"1.0\n2\n{ROWS}", magnification=3, image_size=(50, 60))
    assert features.ellipses == pytest.approx(ELLIPSES * [1, 1, 9, 9, 9])
    assert features.image_size == (50, 60)


@pytest.mark.parametrize("format", ["oxford", "oxford2"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, None])
@pytest.mark.parametrize("count", [0, 1, 20])
def test_what_is_written_is_read_back(tmp_path, format, dtype, count):
    features = two_views(0, dtype=dtype)[1][:count]
    features = features if dtype else replace(features, descriptors=None)
    write_features(tmp_path / "out", features, format=format)
    again = read_features(tmp_path / "out")
    np.testing.assert_allclose(again.ellipses, features.ellipses, rtol=1e-6, atol=1e-8)
    np.testing.assert_array_equal(again.descriptors, features.descriptors, strict=count > 0)
    if format == "oxford2":
        np.testing.assert_allclose(again.frames, features.frames, atol=1e-5)
        np.testing.assert_array_equal(again.response, features.response)


def test_the_written_text_is_the_detectors_own(tmp_path):
    write_features(tmp_path / "out", Features.from_ellipses(ELLIPSES[:1]))
    assert (tmp_path / "out").read_text() == "1.0\n1\n10 20 1 0.5 1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected a descriptor length"),
        (f"1.0\n3\n{ROWS}", "line 4: the header promises 3 rows of 5 numbers, but .* 2$"),
        (f"1.0\n1\n{ROWS}", "line 4: the header promises 1 row"),
        (f"1.0\n3\n{ROWS}1 2 3", "line 5: this row has 3 numbers, not 5"),
        (f"1.0\n3\n{ROWS}\n1 2 1 2 1\n", "line 6: not an ellipse"),
        (f"1.0\n3\n1 2 nan 0 1\n{ROWS}", "line 3: a number is not finite"),
        (f"1.0\n3\n{ROWS}1,5 2 1 0 1\n", "line 5: '1,5' is not a number"),
        (f"1.0\n-2\n{ROWS}", "line 2: the header holds -2"),
        (f"128\n2\n{ROWS}", "line 4: the header promises 2 rows of 133"),
        ("0\n1\n5 6 900 2 0 1 0 0 1 0 0 -1\n", "line 3: not an ellipse"),
        (
            "0\n12\n" + "5 6 900 2 0 1 0 0 1 0 0 1\n" * 5,
            "line 7: the header promises 12 rows of 12",
        ),
    ],
)
def test_faults_name_the_file_and_line(read, text, message):
    with pytest.raises(CovariaError, match=rf"a\.hesaff, {message}"):
        read(text)


def test_real_files(data):
    regions = read_features(data / "regions/graf-img1.hesaff")
    assert len(regions) == 2454
    assert np.median(regions.radii) == pytest.approx(7.7, abs=0.05)
    assert len(read_features(data / "regions/bikes-img1.haraff")) == 878
    described = read_features(data / "regions/teddybear-first200.haraff.sift").descriptors
    assert (described.shape, described.dtype, *described[0, :3]) == ((200, 128), np.uint8, 2, 10, 5)

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import read_features
from covaria.cli.oxford_flags import DETECTOR_FLAGS

PIXELS = camera()[60:220, 180:380]
LENGTHS = {"sift": 128, "gloh": 128, "pca": 36, "gpca": 36, "sc": 36, "spin": 50, "cc": 81}
LENGTHS |= {"mom": 20, "jla": 14, "koen": 12, "cf": 15}


@pytest.fixture(autouse=True)
def oxford(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("a.pgm")
    return lambda line: command("oxford", *line.split())


@pytest.mark.parametrize("flag", DETECTOR_FLAGS)
def test_a_higher_threshold_or_a_dimmer_image_gives_fewer_regions(oxford, flag):
    Image.fromarray(PIXELS // 3).save("dim.pgm")
    for line in ["-i a.pgm", "-i a.pgm -o few -thres 3000", "-i dim.pgm"]:
        assert oxford(f"-{flag} {line}").status == 0
    assert Path(f"a.pgm.{flag}").read_text().startswith("1.0\n")
    usual, few, dim = map(read_features, [f"a.pgm.{flag}", "few", f"dim.pgm.{flag}"])
    assert 0 < len(few) < len(usual) > len(dim)
    assert (np.abs(usual.ellipses[:, 3]).max() > 1e-6) == flag.endswith("aff")


def test_each_descriptor_keeps_the_regions_that_it_is_given(oxford):
    oxford("-hesaff -i a.pgm -o a.hesaff -thres 2000")
    regions = read_features("a.hesaff")
    for flag, length in LENGTHS.items():
        assert oxford(f"-{flag} -i a.pgm -p1 a.hesaff").status == 0
        described = read_features(f"a.hesaff.{flag}")
        assert described.descriptors.shape == (len(regions), length)
        assert described.ellipses == pytest.approx(regions.ellipses)
    assert (
        read_features("a.hesaff.sift").descriptors
        == covaria.describe(PIXELS, regions, "classic:sift").descriptors
    ).all()


def test_both_steps_at_once_both_formats_and_a_drawing(oxford):
    for _ in range(2):
        assert (
            oxford("-hesaff -hesThres 900 -sift -noangle -i a.pgm -o1 one -o2 two -DR").status == 0
        )
    oxford("-i a.pgm -p2 two -sift -noangle -o1 again -DC -c 255")
    one, two, again = map(read_features, ["one", "two", "again"])
    assert np.abs(two.frames[:, 0, 1]).max() < 1e-4  # upright
    assert one.ellipses == pytest.approx(two.ellipses, abs=1e-6)
    assert np.abs(one.descriptors.astype(int) - again.descriptors).max() <= 1
    for name, coloured in [("one.png", True), ("again.png", False)]:
        with Image.open(name) as drawing:
            assert drawing.size == (200, 160)
            assert np.ptp(np.asarray(drawing), axis=2).any() == coloured


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-harhes -i a.pgm", "-harhes is not supported"),
        ("-hesaff -i a.pgm -o3 out", "-o3 is not supported"),
        ("-hesaff -i a.pgm -sift -scale-mult 2", "-scale-mult is not supported"),
        ("-hesaff -i a.pgm -pca sift.basis", "-pca with a basis file is not supported"),
        ("-hesaff -haraff -i a.pgm", "choose one of -hesaff and -haraff"),
        ("-hesaff -i -o out", "-i needs a value"),
        ("-hesaff -i a.pgm -thres high", "-thres needs a number"),
        ("-hesaff -i a.pgm -thres -5", "-thres must be"),
        ("-hesaff a.pgm", "expected a flag, not a.pgm"),
        ("-hesaff", "with -i"),
        ("-sift -i a.pgm", "give -p1, -p2 or a detector"),
        ("-sift -i a.pgm -p1 missing", "cannot read missing"),
        ("-hesaff -i a.pgm -o a.pgm", "a.pgm exists"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(oxford, line, message):
    done = oxford(line)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert list(Path().iterdir()) == [Path("a.pgm")]


@pytest.mark.parametrize(
    ("line", "columns", "radius_per_scale"),
    [("-p1 a.hesaff", 12, 3), ("-hesaff -thres 3000", 13, 1), ("-p1 a.hesaff -DC", 13, 1)],
)
def test_format_2_has_the_columns_of_the_program_that_is_replaced(
    oxford, line, columns, radius_per_scale
):
    oxford("-hesaff -thres 3000 -i a.pgm -o a.hesaff")
    assert oxford(f"{line} -sift -i a.pgm -o2 out").status == 0
    regions, rows = read_features("a.hesaff"), np.loadtxt("out", skiprows=2)
    assert rows.shape == (len(regions), columns + 128)
    assert rows[:, 3] * radius_per_scale == pytest.approx(regions.radii)
    assert read_features("out").ellipses == pytest.approx(regions.ellipses, abs=1e-6)


def test_the_regions_are_the_strongest_of_the_classic_detector(oxford):
    oxford("-hesaff -thres 500 -i a.pgm -o a.hesaff")
    regions = read_features("a.hesaff")
    classic = covaria.detect(PIXELS, "classic:hessian-affine", max_features=50)
    assert regions.ellipses[:50] == pytest.approx(classic.ellipses, rel=1e-4, abs=1e-6)


def test_the_threshold_carries_over_to_an_image_that_it_was_not_fitted_to(oxford, data):
    oxford(f"-haraff -thres 1000 -i {data}/oxford/bikes/img1.png -o bikes")
    original = read_features(data / "regions/bikes-img1.haraff", "oxford")
    assert len(read_features("bikes")) == pytest.approx(len(original), rel=0.15)

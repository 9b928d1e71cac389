import numpy as np
import pytest
from naive_protocols import HOMOGRAPHY
from PIL import Image

from covaria import CovariaError
from covaria.benchmark import read_sequence, read_sequences, synthetic_sequence


def write_sequence(folder, image="img{}.ppm", homography="H1to{}p", count=3):
    folder.mkdir(parents=True)
    for number in range(1, count + 1):
        Image.new("RGB", (8, 8)).save(folder / image.format(number))
        if number > 1:
            np.savetxt(folder / homography.format(number), HOMOGRAPHY * number)
    return folder


def test_oxford_and_hpatches_folders_as_downloaded(tmp_path):
    write_sequence(tmp_path / "hpatches-sequences-release/v_bird", "{}.ppm", "H_1_{}", 11)
    write_sequence(tmp_path / "bark", "img{}.pgm")
    write_sequence(tmp_path / "graf")
    for stray in ("img1.hesaff", "img1.ppm.haraff", "README", ".DS_Store"):
        (tmp_path / "graf" / stray).touch()
    graf, bark, bird = read_sequences(tmp_path)
    assert (graf.name, graf.transformation, graf.amounts) == ("graf", "viewpoint", (20, 30))
    assert (bark.scene_type, bird.transformation) == ("textured", "viewpoint")
    assert [image.stem for image in bird.images] == [str(number) for number in range(1, 12)]
    assert bird.homographies[9] == pytest.approx(HOMOGRAPHY * 11)
    assert [sequence.name for sequence in read_sequences(tmp_path / "graf")] == ["graf"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("H1to3p", None, "H1to3p: No such file"),
        ("img3.ppm", None, "lacks image 3"),
        ("img1.ppm", None, "no first image"),
        ("H1to2p", "1 2 3\n2 4 6\n0 0 1\n", "H1to2p, lines 1 to 3: the homography is singular"),
        ("H1to2p", "1 0 0\n0 1 0\n", "H1to2p, line 2: a homography has 9 numbers, not 6"),
        ("H1to2p", "1 0 0\n0 one 0\n0 0 1", "H1to2p, line 2: 'one' is not a number"),
    ],
)
def test_faults_name_the_file(tmp_path, name, text, message):
    file = write_sequence(tmp_path / "mine") / name
    file.write_text(text) if text else file.unlink()
    with pytest.raises(CovariaError, match=message):
        read_sequences(tmp_path)


@pytest.mark.parametrize("transformation", ["viewpoint", "zoom", "rotation"])
@pytest.mark.parametrize("max_size", [1024, 201])
def test_synthetic_homographies_are_exact(transformation, max_size):
    y, x = np.mgrid[:301, :402]
    blob = np.exp(-((x - 255.3) ** 2 + (y - 110.6) ** 2) / 72)

    def centroid(image):
        return np.indices(image.shape)[::-1].reshape(2, -1) @ image.ravel() / image.sum()

    sequence = synthetic_sequence(blob, transformation, max_size=max_size)
    source = sequence.images[0]
    y, x = np.nonzero(source)
    for image, homography in zip(sequence.images[1:], sequence.homographies, strict=True):
        # Each source pixel counts with its area in the view, which falls with depth cubed.
        lifted = homography @ [x, y, np.ones_like(x)]
        expected = np.average(lifted[:2] / lifted[2], axis=1, weights=source[y, x] / lifted[2] ** 3)
        # Leave out the blob's mirror images in the corners.
        near = np.hypot(*(np.indices(image.shape) - expected[::-1, None, None])) < 30
        assert centroid(image * near / 255) == pytest.approx(expected, abs=0.03)


def test_a_zoom_does_not_alias():
    stripes = np.tile([0.0, 1.0], (90, 45))
    assert synthetic_sequence(stripes, "zoom", [3.3]).images[1].std() < 30


@pytest.mark.parametrize("transformation", ["blur", "jpeg", "light", "noise"])
def test_photometric_changes_grow_and_move_nothing(transformation):
    image = np.kron(np.random.default_rng(0).random((12, 12)), np.ones((5, 5)))
    sequence = synthetic_sequence(image, transformation)
    changes = [np.abs(view / 255 - image).mean() for view in sequence.images]
    assert (np.diff(changes) > 0).all()
    assert (np.array(sequence.homographies) == np.eye(3)).all()
    with pytest.raises(CovariaError, match="must lie in"):
        synthetic_sequence(image, transformation, [-1])


def test_the_real_sequences(data):
    assert len(read_sequences(data / "oxford")) == 8
    assert read_sequence(data / "oxford/leuven").homographies[0][2, 2] == pytest.approx(0.57865196)

import pickle

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import CovariaError, describe, detect, extract
from covaria.descriptors import Gloh, Reduced, Sift
from covaria.detectors import Combined, HessianAffine, Mser, ShapeAdaptation
from covaria.extraction.resolver import as_descriptor, as_detector

IMAGE = camera()[100:356, 150:406]


@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("mser(delta=0.1)", Mser(delta=0.1)),
        (
            " hessian-affine( fitted=false, threshold=1e-3 )",
            HessianAffine(fitted=False, threshold=1e-3),
        ),
        ("hessian-affine(adaptation=None)", HessianAffine(adaptation=None)),
        (
            "hessian-affine(adaptation=ShapeAdaptation())",
            HessianAffine(adaptation=ShapeAdaptation()),
        ),
        ("hessian-affine(threshold=1e+0) + mser", Combined((HessianAffine(threshold=1), Mser()))),
    ],
)
def test_a_name_carries_options(text, method):
    assert as_detector(text) == method


def test_a_descriptors_name_carries_options():
    assert as_descriptor("gloh(radii=(5, 10, 15))") == Gloh(radii=(5, 10, 15))
    assert as_descriptor("sift(magnification=1.5)") == Sift(magnification=1.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("msr(delta=0.1)", "unknown detector 'msr'; choose from"),
        ("mser(dlta=3)", "has no option 'dlta'; choose from .*delta"),
        ("mser(3)", r"write mser\(option=value"),
        ("mser(delta=0.1", "cannot read the options"),
        ("mser(delta=1)(delta=2)", "cannot read the options"),
        ("mser(delta=print('run'))", "print is not a record of options"),
        ("hessian-affine(threshold=high)", "threshold"),
        ("missing.py:find", "missing.py is missing"),
    ],
)
def test_a_mistake_in_a_name(text, message):
    with pytest.raises(CovariaError, match=message):
        as_detector(text)


def test_a_method_from_a_file(tmp_path):
    file = tmp_path / "c++" / "mine.py"
    file.parent.mkdir()
    file.write_text("def rows(patches):\n    return patches.mean(axis=2)\n\nfew = 'harris'\n")
    found = extract(IMAGE, f"{file}:few", f"{file}:rows", max_features=5)
    assert (found.descriptor_name, found.descriptors.shape) == ("rows", (5, 32))
    assert np.array_equal(found.centres, detect(IMAGE, "harris", max_features=5).centres)


def test_opencv_works_wherever_a_name_does(tmp_path, command):
    cv2 = pytest.importorskip("cv2")
    keypoints, values = cv2.SIFT_create().detectAndCompute(IMAGE, None)
    assert (
        len(detect(IMAGE, "opencv:SIFT")) == len(detect(IMAGE, cv2.SIFT_create())) == len(keypoints)
    )
    own = extract(IMAGE, "opencv:SIFT", "opencv:SIFT")
    assert sorted(own.descriptors.tolist()) == sorted(values.tolist())
    assert extract(IMAGE, "opencv:SIFT").descriptor_name == "rootsift"
    assert describe(IMAGE, detect(IMAGE), "opencv:ORB").descriptors.any()
    assert len(detect(IMAGE, "opencv:ORB(nfeatures=20)")) <= 20 < len(detect(IMAGE, "opencv:ORB"))
    assert len(detect(camera(), "opencv:ORB", max_features=700)) > 600
    assert len(detect(IMAGE, "opencv:SIFT+mser", max_features=50)) == 50
    assert pickle.loads(pickle.dumps(as_detector("opencv:ORB"))).name == "opencv:ORB"

    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    orb = "--detector", "opencv:ORB", "--descriptor", "opencv:ORB"
    assert command("extract", tmp_path / "a.png", "--out", tmp_path / "a.npz", *orb).status == 0
    assert covaria.read_features(tmp_path / "a.npz").descriptor_identity.metric == "hamming"


def test_what_opencv_cannot_do_is_named():
    pytest.importorskip("cv2")
    with pytest.raises(CovariaError, match="has no descriptor"):
        extract(IMAGE, descriptor="opencv:GFTTDetector")
    with pytest.raises(CovariaError, match="cannot create 'ORB' with levels=2"):
        detect(IMAGE, "opencv:ORB(levels=2)")
    with pytest.raises(CovariaError, match="no patches and no projection"):
        Reduced(as_descriptor("opencv:SIFT"), 16)

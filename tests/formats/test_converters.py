"""Each converter against the library on the other side."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.data import astronaut, camera

import covaria
from covaria import CovariaError, Features, Scene, formats
from covaria.imaging.patches import sample_patches

IMAGE = camera()[60:380, 120:440].copy()
TILTED = Features.from_ellipses([[7, 9, 1, 0.5, 1]])


@pytest.fixture(scope="module")
def found():
    return covaria.extract(IMAGE, descriptor="sift", max_features=200)


def similarity(a, b, centred=False):
    """The median cosine between corresponding rows."""
    a, b = (np.asarray(rows, float).reshape(len(rows), -1) for rows in (a, b))
    if centred:
        a, b = (rows - rows.mean(axis=1, keepdims=True) for rows in (a, b))
    return np.median((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))


@pytest.mark.parametrize("library", ["keypoints", "lafs", "pyhesaff"])
@given(angle=st.floats(-4, 4), zoom=st.floats(1, 50))
def test_a_tilted_ellipse_comes_back(library, angle, zoom):
    if library == "lafs":
        pytest.importorskip("torch")
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    turned = replace(TILTED, frames=TILTED.frames @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    there, back = getattr(formats, f"to_{library}"), getattr(formats, f"from_{library}")
    assert back(there(turned)).frames == pytest.approx(turned.frames, abs=5e-4 * zoom)
    assert len(back(there(turned[:0]))) == 0


def test_opencv_and_covaria_describe_each_others_keypoints_alike(found):
    sift = cv2.SIFT_create()
    keypoints, values = sift.detectAndCompute(IMAGE, None)
    theirs = formats.from_keypoints(keypoints, None, values, descriptor_name="sift")
    ours = covaria.describe(IMAGE, theirs, "sift", keep_orientation=True)
    assert similarity(ours.descriptors, theirs.descriptors) > 0.9
    pairs = covaria.match(ours, theirs).pairs
    assert (pairs[:, 0] == pairs[:, 1]).sum() > 0.6 * len(ours)

    circles = covaria.extract(IMAGE, "hessian-laplace", "sift", max_features=200)

    def agreement(change):
        changed = replace(circles, frames=circles.frames @ np.vstack([change, [0, 0, 1]]))
        values = sift.compute(IMAGE, formats.to_keypoints(changed))[1]
        return similarity(values, formats.to_descriptors(circles))

    # OpenCV blurs its patch more, so the two differ. But no nearby keypoint does better.
    nearby = [(0, 0.75), (0, 1.33), (-10, 1), (10, 1)]
    best_nearby = max(agreement(cv2.getRotationMatrix2D((0, 0), *change)) for change in nearby)
    assert agreement(np.eye(2, 3)) > max(best_nearby, 0.9)


def test_an_edited_keypoint_keeps_its_shape():
    (keypoint,) = formats.to_keypoints(TILTED)
    keypoint.pt, keypoint.size = (14, 18), 2 * keypoint.size
    assert formats.from_keypoints([keypoint]).frames == pytest.approx(2 * TILTED.frames, abs=1e-3)


@pytest.mark.parametrize("create", [cv2.SIFT_create, covaria.Feature2D])
def test_a_program_written_for_sift_runs_on_the_stand_in(create):
    first = astronaut()[:300, 100:400, ::-1].copy()
    truth = cv2.getRotationMatrix2D((150, 150), 40, 0.8)
    second = cv2.warpAffine(first, truth, (300, 300))
    sift = create(nfeatures=300)
    a, values_a = sift.detectAndCompute(first, None)
    b, values_b = sift.compute(second, sift.detect(second, None))
    assert (type(a), type(b), values_a.dtype) == (tuple, tuple, np.float32)
    assert (sift.descriptorSize(), sift.descriptorType()) == (128, cv2.CV_32F)
    assert sift.defaultNorm() == cv2.NORM_L2
    nearest = cv2.FlannBasedMatcher().knnMatch(values_a, values_b, k=2)
    good = [best for best, next_best in nearest if best.distance < 0.7 * next_best.distance]
    starts = cv2.KeyPoint_convert(a)[[match.queryIdx for match in good]]
    ends = np.float32([b[match.trainIdx].pt for match in good])
    assert len(good) > 60
    assert cv2.estimateAffine2D(starts, ends)[0] == pytest.approx(truth, abs=0.7)
    turns = [(a[match.queryIdx].angle - b[match.trainIdx].angle) % 360 for match in good]
    assert np.median(turns) == pytest.approx(40, abs=2)
    assert cv2.drawMatches(first, a, second, b, good, None).shape == (300, 600, 3)

    mask = np.zeros((300, 300), np.uint8)
    mask[:, :100] = 1
    assert 0 < max(keypoint.pt[0] for keypoint in sift.detect(first, mask)) < 100
    nothing, values = sift.detectAndCompute(np.zeros((50, 50), np.uint8), None)
    assert nothing == ()
    if create is covaria.Feature2D:  # OpenCV 5 gives an empty array too, and OpenCV 4 gives None.
        assert values.shape == (0, 128)


def test_the_stand_in_reads_bgr_and_keeps_ellipses_between_calls():
    rgb, stand_in = astronaut()[:200, 150:350], covaria.Feature2D(100)
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    expected = formats.to_descriptors(covaria.extract(rgb, descriptor="sift", max_features=100))
    assert (stand_in.detectAndCompute(bgr)[1] == expected).all()
    reordered = stand_in.compute(bgr, stand_in.detect(bgr)[::-1])[1]
    assert np.abs(reordered[::-1] - expected).mean() < 0.2
    with pytest.raises(CovariaError, match="not None"):
        stand_in.detect(None)


def test_kornia_samples_the_same_patches(found):
    feature, torch = pytest.importorskip("kornia.feature"), pytest.importorskip("torch")
    image = torch.from_numpy(IMAGE / np.float32(255))[None, None]
    theirs = feature.extract_patches_from_pyramid(image, formats.to_lafs(found), 32)[0]
    space = Scene(IMAGE).scale_space
    assert similarity(theirs, sample_patches(space, found.frames, 32, 3), centred=True) > 0.99

    with torch.no_grad():
        lafs, response = feature.ScaleSpaceDetector(50)(image)
    padded = torch.cat([lafs, torch.zeros(1, 3, 2, 3)], dim=1)
    back = formats.from_lafs(padded, response=torch.cat([response, torch.zeros(1, 3)], dim=1))
    assert back.response.tolist() == response[0].tolist()
    theirs = feature.extract_patches_from_pyramid(image, lafs, 32)[0]
    assert similarity(theirs, sample_patches(space, back.frames, 32, 3), centred=True) > 0.98
    with pytest.raises(CovariaError, match="of one image"):
        formats.from_lafs(torch.cat([lafs, lafs]))


def test_a_kornia_network_is_a_descriptor(found):
    feature, torch = pytest.importorskip("kornia.feature"), pytest.importorskip("torch")
    torch.manual_seed(0)
    image, regions = torch.from_numpy(IMAGE / np.float32(255))[None, None], found[:40]
    hardnet = feature.HardNet(pretrained=False).train()
    for network, size in [(hardnet, 32), (feature.SIFTDescriptor(41), 41)]:
        ours = covaria.describe(IMAGE, regions, network, keep_orientation=True)
        assert network.training
        assert ours.descriptor_name == type(network).__name__
        with torch.no_grad():
            theirs = feature.get_laf_descriptors(
                image, formats.to_lafs(regions), network.eval(), size
            )
        pairs = covaria.match(ours.descriptors, theirs[0].numpy(), ratio=None).pairs
        assert (pairs[:, 0] == pairs[:, 1]).sum() >= 38
        assert covaria.describe(IMAGE, regions[:0], network).descriptors.shape == (0, 128)


def test_pyhesaff_finds_and_describes_the_same_regions():
    pyhesaff = pytest.importorskip("pyhesaff")
    kpts, vecs = pyhesaff.detect_feats_in_image(IMAGE)
    theirs = formats.from_pyhesaff(kpts, IMAGE.shape[::-1], vecs)
    assert formats.to_pyhesaff(theirs) == pytest.approx(kpts, abs=1e-4)
    sift = covaria.descriptors.Sift(magnification=2)
    ours = covaria.extract(IMAGE, descriptor=sift, upright=True)
    same = covaria.repeatability(ours, theirs, np.eye(3))
    assert same.score > 0.6
    assert np.median(
        ours.radii[same.pairs[:, 0]] / theirs.radii[same.pairs[:, 1]]
    ) == pytest.approx(1, abs=0.1)
    ours = ours[same.pairs[:, 0]]
    values = pyhesaff.extract_vecs(IMAGE, formats.to_pyhesaff(ours))
    assert similarity(values, ours.descriptors) > 0.95


def test_no_extra_is_imported_until_it_is_used():
    program = (
        "import sys, covaria, covaria.cli\n"
        "[getattr(part, name) for part in (covaria, covaria.formats) for name in part.__all__]\n"
        "print(*{'torch', 'kornia', 'pycolmap', 'h5py', 'dask', 'pyhesaff'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"

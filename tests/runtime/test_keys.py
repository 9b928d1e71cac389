"""A result is computed again when one of its own methods changes, and only then."""

import numpy as np
import pytest
from pictures import texture
from PIL import ExifTags, Image

import covaria
from covaria.benchmark import evaluate, synthetic_sequence
from covaria.descriptors import Sift, Spin
from covaria.detectors import Mser
from covaria.extraction.resolver import as_detector
from covaria.imaging import decoding

METHODS = {"detector": "hessian-affine", "descriptor": "sift"}
JOBS = {
    "extract": lambda folder: covaria.extract_files(
        folder, folder.parent / "out", extraction=covaria.Extraction(**METHODS), cache=True
    ),
    "taxonomy": lambda folder: covaria.class_similarity(
        folder, "associations", **METHODS, cache=True
    ),
    "study": lambda folder: covaria.descriptor_study(
        folder, None, ["sift"], detector="hessian-affine", cache=True
    ),
    "bench": lambda folder: evaluate(
        synthetic_sequence(folder / "0/0.png", "blur"),
        *METHODS.values(),
        evaluations="matching",
        cache=True,
    ),
}


@pytest.fixture
def folder(tmp_path):
    for seed in range(4):
        (tmp_path / f"images/{seed % 2}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((texture(64, 72, seed) * 255).astype(np.uint8))
        picture.save(tmp_path / f"images/{seed % 2}/{seed}.png")
    return tmp_path / "images"


@pytest.mark.parametrize("job", JOBS)
def test_only_the_versions_of_the_methods_in_use_matter(folder, monkeypatch, job):
    def new_entries():
        before = covaria.Cache().usage().entries
        JOBS[job](folder)
        return covaria.Cache().usage().entries - before

    assert new_entries() >= 4
    monkeypatch.setattr(covaria, "__version__", "99")
    monkeypatch.setattr(Mser, "version", 99)
    monkeypatch.setattr(Spin, "version", 99)
    assert new_entries() == 0
    detector = type(as_detector(METHODS["detector"]))
    for owner, name in [(detector, "version"), (Sift, "version"), (decoding, "VERSION")]:
        monkeypatch.setattr(owner, name, 99)
        assert new_entries() >= 4, owner


def test_the_cache_holds_no_position_camera_or_name(tmp_path, cache_folder):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "SecretCamera"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] = 35.0
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(
        {1: "N", 2: (47.0, 22.0, 30.0), 3: "E", 4: (8.0, 33.0, 45.0), 6: 408.0}
    )
    path = tmp_path / "SecretName.jpg"
    Image.fromarray((texture(64, 72) * 255).astype(np.uint8)).save(path, exif=exif)
    covaria.extract_files(path, tmp_path / "out.npz", cache=True)
    assert covaria.Cache().usage().entries == 1
    stored = b"".join(file.read_bytes() for file in cache_folder.rglob("*.db*"))
    assert b"frames" in stored
    assert not [secret for secret in (b"Secret", b"47.37", b"8.562") if secret in stored]

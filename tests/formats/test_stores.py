"""What COLMAP's database and hloc's files promise alike."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import CovariaError, Extraction, Pairing, extract_files
from covaria.descriptors import Sift
from covaria.files.drafts import _remove_abandoned_drafts
from covaria.formats import open_colmap, open_hloc
from covaria.formats.exif import Exif

PICTURE = Image.fromarray(camera()[60:180, 180:340])
FEW = Extraction(max_features=30)
OPENERS = {"s.db": open_colmap, "s.h5": open_hloc}


@pytest.fixture(params=OPENERS, autouse=True)
def out(request, tmp_path, monkeypatch):
    if request.param == "s.h5":
        pytest.importorskip("h5py")
    monkeypatch.chdir(tmp_path)
    Path("p").mkdir()
    PICTURE.save("p/a.png")
    PICTURE.rotate(90).save("p/b.png")
    return request.param


def files():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def test_a_second_kind_of_descriptor_is_refused(out):
    sift = replace(FEW, descriptor="sift")
    extract_files("p/a.png", out, extraction=sift)
    before = files()
    for other in ["rootsift", Sift(magnification=1.5)]:
        with pytest.raises(CovariaError, match="holds sift descriptors, not"):
            extract_files("p", out, extraction=replace(FEW, descriptor=other))
        with OPENERS[out](out, "p") as store, pytest.raises(CovariaError, match="holds sift"):
            store.add("b.png", covaria.extract("p/b.png", descriptor=other, max_features=5))
    assert files() == before
    assert list(extract_files("p", out, extraction=sift).regions) == ["b.png"]


def test_a_replaced_image_is_refused_and_a_tagged_one_kept(out):
    extract_files("p", out, extraction=FEW)
    before = files()
    tags = Image.Exif()
    tags[315] = "A photographer"
    PICTURE.save("p/a.png", exif=tags)
    assert extract_files("p", out, extraction=FEW).kept == ["a.png", "b.png"]

    status = Path("p/a.png").stat()
    PICTURE.rotate(180).save("p/a.png")
    os.utime("p/a.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(CovariaError, match=r"a\.png has changed since"):
        extract_files("p", out, extraction=FEW, pairing=Pairing())
    assert files() == before


def test_without_a_checksum_another_size_is_noticed(out):
    with OPENERS[out](out, "elsewhere") as store:
        store.add("a.png", FEW.features_of("p/a.png"), Exif())
    assert extract_files("p/a.png", out).kept == ["a.png"]
    PICTURE.reduce(2).save("p/a.png")
    with pytest.raises(CovariaError, match="has changed since"):
        extract_files("p/a.png", out)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_second_run_at_the_same_time_is_refused(out, is_new):
    if not is_new:
        with OPENERS[out](out, "p"):
            pass
    Path("link").symlink_to(out)
    with OPENERS[out](out, "p") as store:
        store.add("a.png", FEW.features_of("p/a.png"))
        for name in (out, "link"):
            with pytest.raises(CovariaError, match="another run is writing"):
                OPENERS[out](name, "p").__enter__()
    assert extract_files("p", out, extraction=FEW).kept == ["a.png"]
    assert set(files()) == {"p", "link", out}


def test_a_file_that_appears_meanwhile_stays(out):
    def add():
        with OPENERS[out](out, "p") as store:
            store.add("a.png", FEW.features_of("p/a.png"))
            Path(out).write_text("mine")

    with pytest.raises(CovariaError, match=out):
        add()
    assert files() == {"p": False, out: b"mine"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow fewer names")
def test_any_name_is_held_and_found_again(out):
    odd = [os.fsdecode(b"caf\xe9.png"), "two\nlines '\";--.png", "猫 %s?.png", "x" * 251 + ".png"]
    for name in odd:
        shutil.copy("p/a.png", Path("p", name))
    out = os.fsdecode(b"\xff?#") + "y" * 249 + Path(out).suffix
    drawn = replace(FEW, draw=covaria.draw_regions)
    done = extract_files("p", out, extraction=drawn, pairing=Pairing())
    assert (set(done.regions), len(done.matches)) == ({"a.png", "b.png", *odd}, 15)
    again = extract_files("p", out, extraction=FEW, pairing=Pairing())
    assert (again.kept, again.matches) == (list(done.regions), {})


KILLED = """
import os, signal, sys
import numpy as np
from covaria import Features, formats
from covaria.formats.exif import Exif

frames = np.tile(np.eye(2, 3), (40_000, 1, 1))  # more than SQLite keeps in memory
features = Features(frames, np.ones(len(frames)), (9, 9))
with getattr(formats, sys.argv[1])(sys.argv[2], "p") as store:
    for name in "wxyz":
        store.add(name, features, Exif())
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_after_a_kill_the_next_run_finds_what_was_there(out):
    extract_files("p/a.png", out, extraction=FEW)
    killed = subprocess.run([sys.executable, "-c", KILLED, OPENERS[out].__name__, out])
    assert killed.returncode == -signal.SIGKILL
    _remove_abandoned_drafts.cache_clear()  # as in a new process
    with OPENERS[out](out, "p") as store:
        assert (store.has_features("a.png"), store.has_features("w")) == (True, False)
        store.add("b.png", FEW.features_of("p/b.png"))
    assert set(files()) == {"p", out}

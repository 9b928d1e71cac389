"""Each of Covaria's writers meets a file of the user's, its own earlier file, and a full disk."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from skimage.data import camera

import covaria
from covaria import CovariaError, Extraction, Pairing, extract_files
from covaria.descriptors import Projection
from covaria.files.pictures import save_figure

PIXELS = camera()[60:180, 180:340]


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    photos = tmp_path_factory.mktemp("photos")
    for turn in range(4):
        (photos / "ab"[turn % 2]).mkdir(exist_ok=True)
        Image.fromarray(np.rot90(PIXELS, turn)).save(photos / "ab"[turn % 2] / f"{turn}.png")
    features = covaria.extract(PIXELS)
    vectors = np.random.default_rng(0).random((40, 40))
    similarity = covaria.class_similarity(photos, "pooled")
    figure = Figure((1, 1))
    figure.text(0, 0, "a")
    stores = {"s.db": lambda path: extract_files(photos, path)}
    stores["s.h5"] = lambda path: pytest.importorskip("h5py") and extract_files(photos, path)
    return stores | {
        "a.npz": lambda path: covaria.write_features(path, features),
        "a.txt": lambda path: covaria.write_features(path, features),
        "basis.npz": Projection(vectors[0], vectors).save,
        "similarity.csv": similarity.write_csv,
        "a.png": lambda path: save_figure(figure, path),
        "a.svg": lambda path: save_figure(figure, path),
        "a.pdf": lambda path: save_figure(figure, path),
        "one.npz": lambda path: extract_files(photos / "a/0.png", path),
    }


NAMES = ["a.npz", "a.txt", "basis.npz", "similarity.csv", "a.png", "a.svg", "a.pdf", "one.npz"]
NAMES += ["s.db", "s.h5"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def size_limit(size):
    """Writing past it fails as it does on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", NAMES)
def test_only_a_file_of_the_same_kind_is_replaced(writers, tmp_path, name):
    path = tmp_path / name
    mine = tmp_path / "mine"
    mine.mkdir()
    Image.fromarray(PIXELS).save(mine / "photograph.png")
    (mine / "logo.svg").write_text("<svg><title>Covaria</title></svg>")
    np.savez(mine / "weights.npz", version=1, mean=[0])
    (mine / "reference.csv").write_text("class,category\ncat,animal\n")
    (mine / "homography").write_text("1 0 0\n0 1 0\n0 0 1\n")
    with closing(sqlite3.connect(mine / "shop.db")) as database:
        database.execute("CREATE TABLE orders (item)")
    for file in mine.iterdir():
        shutil.copy(file, path)
        before = contents(tmp_path)
        with pytest.raises(CovariaError, match=re.escape(name)):
            writers[name](path)
        assert contents(tmp_path) == before

    path.write_bytes(b"")  # as tempfile leaves it
    writers[name](path)
    writers[name](path)
    assert path.stat().st_size


@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_names_the_file_and_leaves_nothing(writers, tmp_path, name):
    writers[name](tmp_path / name)
    size = (tmp_path / name).stat().st_size
    before, path = contents(tmp_path), tmp_path / "new" / name
    for limit in (0, size // 2, size - 50):
        with pytest.raises(CovariaError) as caught, size_limit(limit):
            writers[name](path)
        assert str(caught.value).startswith(f"cannot write {path}: ")
        assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["s.db", "wal.db", "s.h5", "folder"])
def test_a_full_disk_leaves_earlier_results_as_they_were(tmp_path, name):
    if name == "s.h5":
        pytest.importorskip("h5py")
    out, photos = tmp_path / "out" / name, tmp_path / "photos"
    photos.mkdir()
    for turn in range(3):
        Image.fromarray(np.rot90(PIXELS, turn)).save(photos / f"{turn}.png")
    extract_files([photos / "0.png"], out, extraction=Extraction(max_features=3))
    if name == "wal.db":  # as COLMAP leaves it
        with closing(sqlite3.connect(out)) as database:
            database.execute("PRAGMA journal_mode = WAL")
    before = contents(tmp_path)
    size = max(
        len(content) for path, content in before.items() if content and out.name in str(path)
    )
    pairing = None if name == "folder" else Pairing()
    for limit in (size // 2, size, size + 8192):
        with pytest.raises(CovariaError, match=r"cannot write .*out"), size_limit(limit):
            extract_files(photos, out, pairing=pairing)
        assert contents(tmp_path) == before


CHECKS_FIRST = """
import sys
import numba
from covaria.cli import main

def refuse(*arguments):
    sys.exit("a kernel was needed")

type(numba.njit(refuse)).compile = refuse
for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as stopped:
        assert stopped.code == 1, (line, stopped.code)
"""


def test_commands_check_their_input_before_any_kernel_is_needed(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    Image.fromarray(PIXELS[:50]).save(tmp_path / "small.png")
    for name in ("notes.txt", "notes.db", "cut.png"):
        (tmp_path / name).write_text("mine")
    lines = [
        "oxford -sift -i a.png -p1 missing",
        "oxford -sift -i a.png -p1 notes.txt",
        "oxford -hesaff -i cut.png",
        "oxford -hesaff -i a.png -o notes.txt",
        "extract missing.png --out a.npz",
        "extract cut.png --out a.npz",
        "extract a.png --out notes.txt",
        "extract a.png --out notes.db",
        "extract a.png --out a.db --descriptor gloh",
        "extract a.png --out a.db --pairs notes.txt",
        "extract a.png --out a.npz --mask missing.png",
        "extract a.png --out a.npz --mask small.png",
    ]
    program = [sys.executable, "-c", CHECKS_FIRST, *lines]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("covaria:") == len(lines)

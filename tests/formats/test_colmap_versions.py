"""Databases in the real programs, through to a reconstruction.

They are the `colmap` on the path, the installed pycolmap, and those in the folders that
COVARIA_OLD_PYCOLMAP lists, each made by `pip install --no-deps --target FOLDER pycolmap==VERSION`.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from covaria import Extraction, Pairing, extract_files
from covaria.benchmark import rendered_scene

PYCOLMAP = """
import sys, pycolmap
step, database, images, model = sys.argv[1:]
if step == "old":
    is_recent = tuple(map(int, pycolmap.__version__.split(".")[:2])) >= (3, 13)
    (pycolmap.Database.open if is_recent else pycolmap.Database)(database).close()
else:
    pycolmap.match_exhaustive(database)  # Pairs that have matches are only verified.
    options = pycolmap.IncrementalPipelineOptions(num_threads=1)
    pycolmap.incremental_mapping(database, images, model, options)
"""
OLD_FOLDERS = os.environ.get("COVARIA_OLD_PYCOLMAP", "").split(os.pathsep)
PROGRAMS = ["colmap", "pycolmap", *OLD_FOLDERS]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Four views, of which one has a GPS position."""
    folder = tmp_path_factory.mktemp("photos")
    rendered_scene(folder, views=4, sweep=37)
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({2: (10.0, 30.0, 9.0), 4: (20.0, 15.0, 0.0), 6: 12.5})
    with Image.open(folder / "view3.png") as image:
        image.copy().save(folder / "view3.png", exif=exif)
    return folder


def run(program, step, database, photos):
    """Let a program make an "old" database of its own, or "map" one."""
    model, environment = database.parent, dict(os.environ)
    if program == "colmap":
        if not shutil.which("colmap"):
            pytest.skip("COLMAP is not installed")
        mapper = ["mapper", "--image_path", photos, "--output_path", model]
        matcher = ["exhaustive_matcher", "--SiftMatching.use_gpu", "0"]
        steps = [["database_creator"]] if step == "old" else [matcher, mapper]
        commands = [["colmap", *words, "--database_path", database] for words in steps]
    else:
        if not program or (program == "pycolmap" and not find_spec("pycolmap")):
            pytest.skip("no such pycolmap is installed")
        if program != "pycolmap":
            assert Path(program, "pycolmap").is_dir()
            environment["PYTHONPATH"] = program
        commands = [[sys.executable, "-c", PYCOLMAP, step, database, photos, model]]
    for command in commands:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]


def schema(path):
    with closing(sqlite3.connect(path)) as database:
        queries = ["SELECT sql FROM sqlite_master", "PRAGMA user_version", "PRAGMA journal_mode"]
        return [database.execute(query).fetchall() for query in queries]


def add(photos, database):
    few = Extraction(max_features=400)
    extract_files(photos, database, extraction=few, pairing=Pairing(), single_camera=True)


def require_model(program, database, photos):
    run(program, "map", database, photos)
    # Each of a model's files starts with its number of entries.
    images, points = (
        np.fromfile(database.parent / "0" / name, np.uint64, 1)[0]
        for name in ("images.bin", "points3D.bin")
    )
    assert images == 4
    assert points > 100


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: Path(program).name)
def test_a_new_database_gives_a_model(program, photos, tmp_path):
    add(photos, tmp_path / "scene.db")
    require_model(program, tmp_path / "scene.db", photos)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: Path(program).name)
def test_a_programs_own_database_keeps_its_schema_and_gives_a_model(program, photos, tmp_path):
    database = tmp_path / "scene.db"
    run(program, "old", database, photos)
    before = schema(database)
    add(photos, database)
    assert schema(database) == before
    assert list(tmp_path.iterdir()) == [database]
    require_model(program, database, photos)


def test_a_database_that_has_gone_through_two_versions_takes_more(photos, tmp_path):
    """COLMAP's upgrade gives the images no frames, and then no image may have one."""
    database = tmp_path / "scene.db"
    run("colmap", "old", database, photos)
    add([photos / "view0.png", photos / "view3.png"], database)
    run("pycolmap", "old", database, photos)
    add(photos, database)
    require_model("pycolmap", database, photos)

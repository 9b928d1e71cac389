"""Whatever has happened to the cache, a run gives the right results."""

import gc
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import diskcache
import numpy as np
import pytest

from covaria import Cache, Features
from covaria.runtime.cached import cached_map
from covaria.runtime.entries import decode, encode


def computed(cache):
    """Map 40 items, check the results, and return how many were computed."""
    calls = []

    def value(number):
        calls.append(number)
        return bytes([number]) * 500

    results = list(cached_map(value, range(40), lambda number: b"%d" % number, cache))
    assert results == [bytes([number]) * 500 for number in range(40)]
    return len(calls)


@pytest.fixture
def database(cache_folder):
    assert computed(Cache()) == 40
    gc.collect()  # closes it
    (path,) = cache_folder.glob("*/cache.db*")
    return path


def test_random_damage_costs_only_time(database):
    sound, random = np.fromfile(database, np.uint8), np.random.default_rng(0)
    for _ in range(40):
        content = sound.copy()
        content[random.choice(np.flatnonzero(sound), 20)] = random.integers(256, size=20)
        shutil.rmtree(database.parent)
        database.parent.mkdir()
        content.tofile(database)
        computed(Cache())


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE Settings SET value = 'many' WHERE key = 'size_limit'; DELETE FROM Cache",
        "ALTER TABLE Cache DROP COLUMN mode",
    ],
)
def test_a_database_with_a_wrong_structure_starts_afresh(database, damage):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(damage)
    computed(Cache()), computed(Cache())
    assert computed(Cache()) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("size", [0, 5000, 200_000])
def test_a_real_size_limit_costs_one_line(size):
    program = f"""
import resource
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_map
resource.setrlimit(resource.RLIMIT_FSIZE, ({size},) * 2)
sizes = range(20_000, 20_040)
assert [*map(len, cached_map(bytes, sizes, lambda size: b"%d" % size, Cache()))] == [*sizes]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr
    assert "takes no new results" in done.stderr
    assert (computed(Cache()), computed(Cache())) == (40, 0)


def test_the_last_of_the_disk_is_left_to_the_results(monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1e11, free=1e8))
    assert computed(Cache()) == 40
    assert (Cache().usage().entries, caplog.text.count("nearly full")) == (0, 1)


def test_a_user_without_a_home_runs_without_a_cache(monkeypatch, tmp_path, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COVARIA_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr("os.path.expanduser", lambda path: path)
    assert computed(Cache()) == 40
    assert "no home folder" in caplog.text
    assert not [*Path().iterdir()]


def test_an_earlier_format_is_removed_and_its_limit_kept(cache_folder):
    with diskcache.Cache(cache_folder / "results-1", size_limit=12_345_678) as earlier:
        earlier[b"key"] = b"a position"
    assert Cache().usage().limit == 12_345_678
    assert not [*(cache_folder / "results-1").iterdir()]


def test_only_covarias_own_records_are_built(monkeypatch):
    class Foreign(NamedTuple):
        number: np.float32

    entry = encode(b"key", [Features.from_ellipses([[1, 2, 1, 0, 1]]), Foreign(np.float32(2))])
    features, plain = decode(b"key", entry)
    assert features.centres.tolist() == [[1, 2]]
    assert (type(plain), type(plain[0])) == (tuple, np.float32)
    monkeypatch.setattr("covaria.features.Features", Foreign)
    assert decode(b"key", entry) is None

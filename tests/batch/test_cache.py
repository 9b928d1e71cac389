import functools
import os
import pickle
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

import covaria
from covaria import Cache, class_similarity
from covaria.batch import counts, images
from covaria.benchmark import RegionFiles, evaluate, runner, synthetic_sequence
from covaria.descriptors import RootSift, Sift
from covaria.matching import associations
from covaria.matching.associations import UNKNOWN
from covaria.runtime import keys
from covaria.runtime.cache import recall, remember
from covaria.runtime.keys import settings_key


@pytest.fixture
def work(monkeypatch):
    """`work()` gives the images described and the pairs matched since it was last asked."""
    done = SimpleNamespace(images=0, pairs=0)
    process, count = images._process_batch, associations.count_block

    def counting_images(read, describe, paths):
        done.images += len(paths)
        return process(read, describe, paths)

    def counting_pairs(limit, task):
        unknown = task[2] == UNKNOWN
        done.pairs += int((unknown if task[1] else np.triu(unknown)).sum())
        return count(limit, task)

    def since():
        found, done.images, done.pairs = (done.images, done.pairs), 0, 0
        return found

    monkeypatch.setattr(images, "_process_batch", counting_images)
    monkeypatch.setattr(associations, "count_block", counting_pairs)
    return since


def matrix(folder, cache=True, measure="associations", **options):
    return class_similarity(folder, measure, cache=cache, **options).matrix.tobytes()


def database(cache_folder):
    (path,) = cache_folder.glob("*/cache.db")
    return path


def edit(cache_folder, statement, *values):
    with closing(sqlite3.connect(database(cache_folder))) as connection, connection:
        connection.execute(statement, values)


@pytest.mark.parametrize(("measure", "pairs"), [("associations", 78), ("pooled", 0)])
def test_a_second_run_computes_nothing_even_after_a_move(classes, work, measure, pairs):
    plain = class_similarity(classes, measure)
    assert work() == (12, pairs)
    assert matrix(classes, measure=measure) == plain.matrix.tobytes()
    assert work() == (12, pairs)
    again = class_similarity(classes.rename(classes.with_name("moved")), measure, cache=True)
    assert work() == (0, 0)
    assert again.matrix.tobytes() == plain.matrix.tobytes()
    assert again.objects.p_value == plain.objects.p_value


def test_commands_cache_unless_told_and_python_only_when_asked(classes, cache_folder, command):
    class_similarity(classes)
    assert command("extract", classes, "--out", classes.parent / "a", "--no-cache").status == 0
    assert not cache_folder.exists()
    assert command("extract", classes, "--out", classes.parent / "a").status == 0
    assert stat.S_IMODE(database(cache_folder).parent.stat().st_mode) == 0o700
    assert "Entries: 12\n" in command("cache").out
    assert "Entries: 0\n" in command("cache", "--clear", "--limit", 2).out
    assert "at most 2.0 GB" in command("cache").out


def test_an_inserted_or_renamed_class_costs_only_what_is_new(classes, work):
    (classes / "cow").rename(classes.parent / "cow")
    matrix(classes)
    assert work() == (8, 36)
    (classes.parent / "cow").rename(classes / "cow")
    grown = matrix(classes)
    assert work() == (4, 78 - 36)
    assert grown == matrix(classes, cache=False)
    (classes / "ant").rename(classes / "yak")
    expected, _ = matrix(classes, cache=False), work()
    assert (matrix(classes), work()) == (expected, (0, 0))


@pytest.mark.parametrize("sizes", [[70, 300, 20], [2] * 200], ids=["large", "tiny"])
def test_cells_stay_in_place_when_an_image_is_inserted(sizes, work):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    arrays = list(random.integers(256, size=(len(labels) + 1, 3, 4), dtype=np.uint8))
    cache, found = Cache(), np.zeros((len(arrays),) * 2, int)
    list(counts.collection_blocks(arrays[:100] + arrays[101:], labels, 0.9, 1, cache))
    before = work()[1]
    labels = np.insert(labels, 100, labels[100])
    for rows, columns, block in counts.collection_blocks(arrays, labels, 0.9, 2, cache):
        found[rows, columns], found[columns, rows] = block, block.T
    assert work()[1] < 0.35 * before
    assert np.array_equal(found, covaria.association_counts(arrays, 0.9))
    assert cache.usage().entries < 300


def test_a_changed_image_option_or_version_is_never_stale(classes, work, monkeypatch):
    matrix(classes), work()
    path = classes / "ant/0.png"
    before = path.stat()
    ImageOps.flip(Image.open(path)).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = matrix(classes)
    assert work() == (1, 78 - 36)
    assert changed == matrix(classes, cache=False)
    for options in ({"ratio": 0.9}, {"max_features": 9}, {"descriptor": Sift(magnification=2)}):
        assert matrix(classes, **options) == matrix(classes, False, **options) != changed
    work()
    monkeypatch.setattr(images.decoding, "VERSION", -1)
    assert (matrix(classes), work()) == (changed, (12, 0))


def test_an_image_that_changes_while_it_is_read_is_not_stored(classes):
    def read(path):
        path.write_bytes(b"newer")
        return 1

    cache, key = Cache(), functools.partial(keys.content_key, b"settings")
    assert list(images.map_images(read, list, [classes / "ant/0.png"], cache=cache, key_of=key))
    assert cache.usage().entries == 0


def test_a_users_own_code_has_no_key(classes):
    @dataclass(frozen=True)
    class Mine(Sift):
        pass

    wrapper = functools.wraps(covaria.draw_regions)(lambda *given: None)
    for own in (Mine(), wrapper, np.mean, lambda image: image, RegionFiles(".txt")):
        assert settings_key([own]) is None
    assert len({settings_key(one) for one in (Sift(), RootSift(), 1, 1.0, True, "1", (1,))}) == 7
    columns = [slice(4)]

    def describe(patches):
        return patches[:, 20, columns[0]]

    first = matrix(classes, descriptor=describe)
    columns[0] = slice(10, 30)
    assert matrix(classes, descriptor=describe) == matrix(classes, False, descriptor=describe)
    assert matrix(classes, descriptor=describe) != first


def test_other_weights_in_one_folder_are_another_model(classes, tmp_path, work):
    transformers = pytest.importorskip("transformers")
    from covaria.taxonomy.measures import learned

    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ConvNextImageProcessor(size=32).save_pretrained(tmp_path / "model")
    for _ in range(2):
        transformers.ResNetModel(config).save_pretrained(tmp_path / "model")
        for expected in (12, 0):
            learned._load.cache_clear()
            matrix(classes, measure="learned", model=tmp_path / "model")
            assert work() == (expected, 0)


def test_extract_gives_the_same_files_and_notices_a_new_mask(classes, tmp_path, work):
    def files(out):
        extraction = covaria.Extraction(mask=tmp_path / "mask.png", draw=covaria.draw_regions)
        covaria.extract_files(classes / "ant", out, "oxford", extraction=extraction, cache=True)
        return [path.read_bytes() for path in sorted(out.glob("[0-9]*"))], work()[0]

    mask = Image.new("L", (120, 96), 255)
    mask.save(tmp_path / "mask.png")
    first, _ = files(tmp_path / "a")
    assert files(tmp_path / "b") == (first, 0)
    mask.paste(0, (0, 0, 60, 96))
    mask.save(tmp_path / "mask.png")
    assert files(tmp_path / "c")[0] != first


def test_bench_reuses_its_features(classes, monkeypatch):
    sequence = synthetic_sequence(classes / "ant/0.png", "blur")
    options = {"descriptors": "sift", "evaluations": "matching", "cache": True}
    first = evaluate(sequence, **options).rows
    monkeypatch.setattr(runner, "Scene", None)
    assert repr(evaluate(sequence, **options).rows) == repr(first)


@pytest.mark.parametrize(
    "damage",
    [
        "value = zeroblob(length(value))",
        "value = substr(value, 1, length(value) - 1)",
        "value = (SELECT value FROM Cache WHERE rowid = 3)",
        "value = 7",
    ],
)
def test_a_corrupt_entry_is_computed_again(classes, cache_folder, work, damage):
    expected, _ = matrix(classes), work()
    edit(cache_folder, f"UPDATE Cache SET {damage} WHERE rowid IN (1, 14)")
    assert (matrix(classes), work()) == (expected, (1, 16))
    assert (matrix(classes), work()) == (expected, (0, 0))


def test_a_pickle_in_the_store_is_not_loaded(cache_folder):
    remember(Cache(), {b"key": 1})
    from covaria.runtime.entries import encode

    edit(cache_folder, "UPDATE Cache SET mode = 4, value = ?", pickle.dumps(encode(b"key", 2)))
    assert recall(Cache(), b"key") is None


def test_a_ruined_database_starts_afresh(classes, cache_folder, work, caplog):
    expected = matrix(classes, cache_folder / "first")
    place = database(cache_folder / "first").parent
    (cache_folder / place.name).mkdir()
    (cache_folder / place.name / "cache.db").write_bytes(b"not a database" * 999)
    assert matrix(classes) == expected
    assert "damaged" in caplog.text
    work()
    assert (matrix(classes), work()) == (expected, (0, 0))


def test_the_oldest_entries_give_way_to_the_limit():
    cache = Cache()
    cache.set_limit(0.002)
    for number in range(100):
        remember(cache, {b"%d" % number: bytes(50_000)})
        assert cache.usage().size <= 2_000_000
    remember(cache, {b"huge": bytes(3_000_000)})
    assert [recall(cache, key) for key in (b"0", b"99", b"huge")] == [None, bytes(50_000), None]


def test_a_full_disk_keeps_earlier_entries_and_the_run(classes, work, caplog):
    cache = Cache()
    (classes / "cow").rename(classes.parent / "cow")
    matrix(classes, cache), work()
    (classes.parent / "cow").rename(classes / "cow")
    # SQLite then answers as it does on a full disk.
    cache._store._sql("PRAGMA max_page_count = 1")
    found = matrix(classes, cache)
    assert work() == (4, 78 - 36)
    assert caplog.text.count("disk is full") == 1
    assert found == matrix(classes, cache=False)


def test_a_cache_that_cannot_be_made_costs_one_line(classes, caplog):
    assert matrix(classes, classes / "ant/0.png") == matrix(classes, cache=False)
    assert caplog.text.count("takes no new results") == 1


def test_two_runs_share_a_new_cache(classes, tmp_path, work, caplog):
    folders = [classes, shutil.copytree(classes, tmp_path / "again")]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(matrix, folders)
    work()
    assert (matrix(classes), work()) == (first, (0, 0))
    assert first == second == matrix(classes, cache=False)
    assert "The cache" not in caplog.text

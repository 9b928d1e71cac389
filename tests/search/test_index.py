"""`ImageIndex`, `covaria index` and `covaria search`."""

import json
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

import covaria
from covaria import CovariaError, ImageIndex
from covaria.search import storage

NAMES = "astronaut", "camera", "coins", "chelsea"


def picture(name):
    return Image.fromarray(getattr(samples, name)()).convert("L")


def found(index, query):
    return [hit.name for hit in index.search(query) if hit.verified]


def ranking(index):
    return [(hit.name, hit.score) for hit in index.search(picture("camera").rotate(30))]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search") / "photos"
    (folder / "é").mkdir(parents=True)
    for name in NAMES:
        picture(name).save(folder / ("é/camera.png" if name == "camera" else f"{name}.png"))
    Image.new("L", (64, 48)).save(folder / "blank.png")
    ImageIndex.build(folder).save(folder.with_name("photos.index"))
    return folder


@pytest.fixture
def saved(photos, tmp_path):
    return shutil.copy(photos.with_name("photos.index"), tmp_path / "photos.index")


@pytest.fixture
def rocket(tmp_path):
    (tmp_path / "more").mkdir()
    picture("rocket").save(tmp_path / "more" / "rocket.png")
    return tmp_path / "more" / "rocket.png"


def test_a_crop_is_found_and_outlined(saved):
    (hit,) = ImageIndex.load(saved).search(samples.camera()[60:260, 150:350], top=1)
    assert (hit.name, hit.verified) == ("é/camera.png", True)
    x, y, w = hit.verification.matrix @ [100, 100, 1]
    assert (x / w, y / w) == pytest.approx((250, 160), abs=1)
    assert hit.outline.min(axis=0) == pytest.approx((150, 60), abs=35)
    assert hit.outline.max(axis=0) == pytest.approx((350, 260), abs=35)


def test_turned_tilted_and_masked_queries(saved):
    index, astronaut = ImageIndex.load(saved), picture("astronaut")
    assert found(index, astronaut.rotate(130, expand=True)) == ["astronaut.png"]
    assert found(index, astronaut.resize((230, 512))) == ["astronaut.png"]
    both = np.hstack([samples.camera(), astronaut])
    assert set(found(index, both)) == {"astronaut.png", "é/camera.png"}
    hits = index.search(both, mask=np.tile(np.arange(1024) < 500, (512, 1)))
    assert [hit.name for hit in hits if hit.verified] == ["é/camera.png"]


def test_an_absent_object_has_no_verified_hit(saved):
    index = ImageIndex.load(saved)
    hits = index.search(picture("coffee"))
    assert hits
    assert not any(hit.verification or hit.matches or hit.outline for hit in hits)
    assert index.search(np.zeros((50, 50), np.uint8)) == []
    assert ImageIndex().search(picture("coins")) == []


def test_saving_changes_no_result_and_is_repeatable(photos, saved, tmp_path):
    built = ImageIndex.build(photos, workers=2)
    assert ranking(built) == ranking(ImageIndex.load(saved))
    built.save(tmp_path / "again.index")
    assert (tmp_path / "again.index").read_bytes() == saved.read_bytes()
    assert saved.stat().st_size < 50_000 * len(built)


def test_adding_appends_and_leaves_an_open_index_alone(photos, saved, rocket):
    before, reader = saved.read_bytes(), ImageIndex.load(saved)
    ImageIndex.load(saved).add(photos).add([rocket]).save(saved)
    assert saved.read_bytes()[32 : len(before)] == before[32:]
    index = ImageIndex.load(saved)
    assert index.names == [*reader.names, "rocket.png"]
    assert (found(index, rocket), found(reader, rocket)) == (["rocket.png"], [])
    with pytest.raises(CovariaError, match="another run has changed"):
        reader.save(saved)


def test_a_kill_at_any_point_of_adding_leaves_the_index(saved, rocket, tmp_path, monkeypatch):
    before, on_disk = saved.read_bytes(), []
    monkeypatch.setattr(os, "fsync", lambda _: on_disk.append(saved.read_bytes()))
    ImageIndex.load(saved).add(rocket).save(saved)
    uncommitted, committed = on_disk[:2]
    assert uncommitted.startswith(before)
    for end in len(before) + 5, len(uncommitted) - 1000, len(uncommitted):
        killed = tmp_path / f"{end}.index"
        killed.write_bytes(uncommitted[:end])
        index = ImageIndex.load(killed)
        assert len(index) == 5
        index.add(rocket).save(killed)
        assert killed.read_bytes() == committed


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs SIGKILL")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("survived_syncs", [0, 1])
def test_a_real_kill_leaves_no_lock_and_a_whole_index(saved, rocket, survived_syncs):
    grown = ImageIndex.load(saved).add(rocket)
    if not (child := os.fork()):
        try:
            os.fsync = lambda _, calls=iter(range(2)): (  # noqa: B008
                next(calls) == survived_syncs and os.kill(os.getpid(), signal.SIGKILL)
            )
            grown.save(saved)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert len(ImageIndex.load(saved)) == 5 + survived_syncs
    assert found(ImageIndex.load(saved).add(rocket, save_to=saved), rocket) == ["rocket.png"]
    assert sorted(path.name for path in saved.parent.iterdir()) == ["more", "photos.index"]


def test_names_and_changed_files(tmp_path):
    for path, name in ("a/1.png", "coins"), ("b/1.png", "text"), ("a/new/2.png", "chelsea"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        picture(name).save(tmp_path / path)
    index = ImageIndex.build(tmp_path / "a/1.png").add(tmp_path / "a/new").add(tmp_path / "b")
    assert index.names == ["1.png", "new/2.png", (tmp_path / "b/1.png").as_posix()]

    picture("rocket").save(tmp_path / "a/1.png")
    assert len(index.add(tmp_path)) == 3
    assert (found(index, picture("rocket")), found(index, picture("coins"))) == (["1.png"], [])

    (tmp_path / "a").rename(tmp_path / "moved")
    assert len(index.add(tmp_path / "moved")) == 3
    assert index.search(picture("rocket"))[0].path == tmp_path / "moved/1.png"


def test_an_index_grows_from_one_blank_image(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("covaria.search.contents._MOST_SMALL_SEGMENTS", 2)
    monkeypatch.setattr("covaria.batch.index._IMAGES_A_STEP", 1)
    path = tmp_path / "grown.index"
    ImageIndex().save(path)
    ImageIndex.load(path).add(photos / "blank.png", save_to=path).add(photos, save_to=path)
    index = ImageIndex.load(path)
    assert len(index._contents.segments) <= 2
    for name in NAMES:
        assert [hit.rpartition("/")[2] for hit in found(index, picture(name))] == [f"{name}.png"]


def test_new_words_keep_an_image_whose_file_is_gone(photos, rocket):
    index = ImageIndex.build(rocket)
    words = len(index._contents.vocabulary)
    rocket.unlink()
    assert len(index.add(photos)._contents.vocabulary) > words
    assert found(index, picture("rocket").rotate(20)) == ["rocket.png"]


def test_other_descriptors_are_refused(saved):
    index = ImageIndex.load(saved)
    with pytest.raises(CovariaError, match="different descriptors"):
        index.search(covaria.extract(samples.coins(), descriptor="rootsift(magnification=1.5)"))
    with pytest.raises(CovariaError, match="no descriptors"):
        index.search(covaria.detect(samples.coins()))
    assert found(index, covaria.extract(samples.coins())) == ["coins.png"]

    stored = storage.read_index(saved)
    older = replace(stored.contents, identity=replace(stored.contents.identity, version=0))
    storage.write_index(saved.with_name("older"), stored.options, older, None)
    with pytest.raises(CovariaError, match="different descriptors"):
        ImageIndex.load(saved.with_name("older")).search(samples.coins())


def test_an_index_never_runs_a_file_that_it_names(saved, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit")
    stored = storage.read_index(saved)
    options = stored.options | {"detector": f"dog+{tmp_path}/mine.py:detect"}
    storage.write_index(tmp_path / "other", options, stored.contents, None)
    with pytest.raises(CovariaError, match="needs the name of a method"):
        ImageIndex.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "not an image index"),
        (lambda content: content[:20], "damaged"),
        (lambda content: content[:-100], "ends too soon"),
        (lambda content: content[:16] + b"\x09" + content[17:], "format version 9"),
        (lambda content: content.replace(b"coins", b"coinz"), "damaged"),
        (lambda content: content[:5000] + bytes(50) + content[5050:], "damaged"),
    ],
)
def test_damaged_files(saved, change, message):
    saved.write_bytes(change(saved.read_bytes()))
    with pytest.raises(CovariaError, match=message):
        ImageIndex.load(saved)


def test_the_commands(command, photos, saved, rocket, tmp_path):
    (rocket.parent / "broken.jpg").write_text("no image")
    done = command("index", photos, rocket.parent / "broken.jpg", "--out", saved)
    assert (done.status, "Images: 5. New: 0." in done.out) == (0, True)
    assert "broken.jpg" in done.err
    assert "Images: 6. New: 1." in command("index", rocket.parent, "--out", saved).out

    queries, page = [rocket, photos / "blank.png", photos / "é"], tmp_path / "hits.html"
    done = command("search", saved, *queries, "--top", 2, "--json", "--out", page)
    first, blank, last = json.loads(done.out)
    assert (first["query"], blank["hits"]) == (str(rocket), [])
    assert last["hits"][0]["name"] == "é/camera.png"
    assert last["hits"][0]["matches"] > 100
    assert [hit["verified"] for hit in first["hits"]] == [True, False]
    assert page.read_text(encoding="utf-8").count("<img") == 7

    query = rocket.rename(tmp_path / "query.png")
    assert "1 verified hit" in command("search", saved, query, "--out", page).out
    assert "has moved" in page.read_text(encoding="utf-8")


def test_the_commands_refuse_bad_input(command, photos, saved, tmp_path):
    image, notes = photos / "coins.png", tmp_path / "notes.jpg"
    notes.write_text("mine")
    for arguments, message in [
        (("index", photos, "--out", notes), "does not hold an image index"),
        (("index", photos, "--out", saved, "--max-features", 9), "made with max_features=1000"),
        (("index", notes, "--out", tmp_path / "new"), "no image could be read"),
        (("search", image, saved), "not an image index"),
        (("search", tmp_path, image), "it is a folder"),
        (("search", saved, image, notes), "notes.jpg"),
        (("search", saved, image, "--out", notes), "does not hold"),
    ]:
        done = command(*arguments)
        assert (done.status, message in done.err) == (1, True), done.err
    assert (notes.read_text(), (tmp_path / "new").exists()) == ("mine", False)


def test_real_buildings_are_found_and_others_are_not(data):
    folder = data / "search" / "buildings"
    index, precisions = ImageIndex.build(folder / "db"), []
    for query, right in json.loads((folder / "truth.json").read_text()).items():
        hits = index.search(folder / query)
        is_right = np.array([f"db/{hit.name}" in right for hit in hits])
        assert all(is_right[[hit.verified for hit in hits]])
        ranks = np.flatnonzero(is_right) + 1
        precisions.append(np.sum(np.arange(1, len(ranks) + 1) / ranks) / len(right))
    assert np.mean(precisions) >= 0.98
    for other in sorted(data.glob("scenes/*/*.jpg"))[::15]:
        assert found(index, other) == []

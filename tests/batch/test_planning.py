import re
import threading
import time

import pytest

from covaria import class_similarity, descriptor_study
from covaria.batch.images import map_images
from covaria.imaging.decoding import open_image
from covaria.runtime import memory
from covaria.taxonomy.measures import estimate


@pytest.mark.parametrize(("gigabytes", "together"), [(1, 1), (3, 2), (20, 4)])
def test_large_images_wait_for_memory(tmp_path, monkeypatch, gigabytes, together):
    (tmp_path / "large.pgm").write_bytes(b"P5 7110 5427 255\n")
    monkeypatch.setenv("COVARIA_MEMORY_GB", str(gigabytes))
    inside, most, meeting = [], [], threading.Barrier(together, timeout=20)

    def read(path):
        with open_image(path):
            inside.append(path)
        meeting.wait()
        time.sleep(0.01)
        most.append(len(inside))
        return inside.pop()

    assert len(list(map_images(read, list, [tmp_path / "large.pgm"] * 4, workers=4))) == 4
    assert max(most) == together


def test_a_batch_of_ever_larger_images_does_not_wait_for_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("COVARIA_MEMORY_GB", "1")
    widths = [5000, 6000, 7000, 8000]
    for width in widths:
        (tmp_path / f"{width}.pgm").write_bytes(b"P5 %d 5000 255\n" % width)

    def read(path):
        with open_image(path) as image:
            return image.size[0]

    paths = sorted(tmp_path.iterdir())
    assert list(map_images(read, list, paths, batch_size=2, workers=2)) == widths


def test_small_images_never_wait(classes, monkeypatch):
    monkeypatch.setattr(memory, "_ROOM", None)
    assert class_similarity(classes, workers=2).collection.sizes.sum() == 12


@pytest.mark.parametrize(
    ("run", "told"),
    [
        (lambda *given, **named: class_similarity(*given, "associations", **named), "39 minutes"),
        (lambda *given, **named: descriptor_study(*given, None, ["sift", "cc"], **named), "78 min"),
    ],
)
def test_the_time_is_told_before_the_work(classes, monkeypatch, caplog, run, told):
    monkeypatch.setattr(estimate, "_FEWEST_IMAGES", 12)
    monkeypatch.setattr(estimate, "_SAMPLED_IMAGES", 4)
    monkeypatch.setattr(estimate, "seconds_a_pair", lambda arrays, ratio: 60)

    def stop(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(classes, workers=2, progress=stop)
    assert re.search(f"78 pairs .* about {told}.* on 2 threads", caplog.text)

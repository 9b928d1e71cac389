import copy
import json

import numpy as np
import pytest
from PIL import Image

from covaria import CovariaError, score_detections

CATEGORIES = [
    {"id": 3, "name": "cat", "supercategory": "pet"},
    {"id": 7, "name": "dog", "supercategory": "pet"},
    {"id": 9, "name": "fig", "supercategory": "food"},
]


def box(x, category, **more):
    return {"image_id": 1, "category_id": category, "bbox": [x, 0, 10, 10], **more}


TRUTH = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": CATEGORIES,
    "annotations": [box(0, 3), box(20, 3), box(40, 7), box(60, 9), box(80, 9, iscrowd=1)],
}
# A cat for a dog, the same again, a cat for a fig, a right one, one on the crowd, one on nothing.
FOUND = [
    box(x, c, score=1 - x / 200) for x, c in [(0, 7), (1, 3), (20, 9), (40, 7), (80, 3), (99, 3)]
]


def test_wrong_classes_are_weighed_and_the_rest_is_counted_apart():
    result = score_detections(FOUND, TRUTH)
    assert (result.examples, result.mistakes, result.mistake_severity) == (3, 2, 0.75)
    assert (result.misses, result.false_alarms, result.ignored) == (1, 2, 1)
    assert result.by_class().loc["cat"].tolist() == [2, 0, 2]
    assert score_detections(FOUND, TRUTH, min_score=0.85).misses == 2
    assert score_detections([], TRUTH).as_dict()["misses"] == 4


def test_a_model_may_number_its_classes_from_0():
    own = [entry | {"category_id": [3, 7, 9].index(entry["category_id"])} for entry in FOUND]
    with pytest.raises(CovariaError, match=r"detection 1: no category has the id 1.*--classes"):
        score_detections(own, TRUTH)
    assert score_detections(own, TRUTH, classes=["cat", "dog", "fig"]).mistake_severity == 0.75


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (box(0, 3), "it has no 'score'"),
        (box(0, 3, score=1, image_id=2), "no image with the id 2"),
        (box(0, 3, score=1, bbox=[0, 0, -1, 1]), "width and height"),
        ("cat", "malformed"),
    ],
)
def test_a_broken_detection_is_named(entry, cause):
    with pytest.raises(CovariaError, match=f"detection 7: .*{cause}"):
        score_detections([*FOUND, entry], TRUTH)


@pytest.mark.parametrize("overlap", [0.2, 0.5, 1])
def test_the_pairs_are_those_of_pycocotools(overlap, monkeypatch):
    monkeypatch.setattr("covaria.taxonomy.scoring.pairing._OVERLAPS_AT_ONCE", 40)
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    random = np.random.default_rng(0)

    def boxes(count):  # On a coarse grid, so that many overlaps and scores are equal.
        for number in range(1, count + 1):
            yield {
                "id": number,
                "image_id": int(random.integers(20)),
                "category_id": int(random.choice([3, 7, 9])),
                "bbox": (random.integers([0, 0, 2, 2], [4, 4, 5, 5]) * 2.5).tolist(),
                "iscrowd": int(random.random() < 0.1),
                "area": 1,
                "score": int(random.integers(4)) / 4,
            }

    images = [{"id": number} for number in range(21)]
    truth = {"info": {}, "images": images, "categories": CATEGORIES, "annotations": [*boxes(200)]}
    found = list(boxes(400))
    theirs = coco.COCO()
    theirs.dataset = copy.deepcopy(truth)
    theirs.createIndex()
    evaluation = cocoeval.COCOeval(theirs, theirs.loadRes(copy.deepcopy(found)), "bbox")
    vars(evaluation.params).update(useCats=0, iouThrs=[overlap], areaRng=[[0, 1e10]])
    evaluation.evaluate()
    pairs, alarms = set(), set()
    for image in filter(None, evaluation.evalImgs):
        rows = zip(image["dtIds"], image["dtMatches"][0], image["dtIgnore"][0], strict=True)
        for own, partner, is_ignored in rows:
            if not is_ignored:
                pairs.add((own - 1, int(partner) - 1)) if partner else alarms.add(own - 1)

    ours = score_detections(found, truth, overlap=overlap)
    assert len(pairs) > 10
    assert (set(map(tuple, ours.pairs.tolist())), set(ours.spurious.tolist())) == (pairs, alarms)


def test_the_command_compares_detectors_and_shows_their_boxes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (100, 10)).save("a.png")
    for name, content in {"truth": TRUTH, "one": FOUND, "none": []}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    done = command("score", "one.json", "none.json", "--truth", "truth.json", "--out", "out")
    assert "False alarms" in done.out
    records = json.loads((tmp_path / "out/scores.json").read_bytes())["models"]
    assert [(record["misses"], record["false_alarms"]) for record in records] == [(1, 2), (4, 0)]
    assert 'title="a.png [20, 0, 10, 10]"' in (tmp_path / "out/report.html").read_text("utf-8")

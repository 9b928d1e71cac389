import csv
import io
import json
import shutil
import tarfile

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageOps

from covaria import class_similarity, embedding_similarity, write_results
from covaria.taxonomy.audit import rereading
from covaria.taxonomy.audit.pairs import Picture


@pytest.fixture(scope="module")
def photographs():
    """Twelve pictures that share nothing."""
    wholes = skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()
    quarters = [
        quarter
        for whole in wholes
        for half in np.array_split(whole, 2)
        for quarter in np.array_split(half, 2, axis=1)
    ]
    return [Image.fromarray(quarter).resize((160, 128)) for quarter in quarters]


def saved_again(image, quality=40):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def cropped(image):
    return image.crop((40, 8, 152, 98))


CHANGES = [
    ("copy", lambda image: image),
    ("copy", lambda image: saved_again(image.resize((100, 100)), 90)),
    ("copy", ImageOps.mirror),
    ("recoloured", lambda image: image.convert("L")),
    ("recoloured", lambda image: Image.merge("RGB", image.split()[::-1])),
    ("cropped", lambda image: saved_again(cropped(image), 80)),
    ("cropped+mirrored", lambda image: ImageOps.mirror(cropped(image))),
    ("turned", lambda image: image.rotate(37, Image.Resampling.BICUBIC)),
    ("turned", lambda image: image.rotate(200, Image.Resampling.BICUBIC, expand=True)),
    ("turned", lambda image: image.transpose(Image.Transpose.ROTATE_90)),
]


def write(root, images):
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name)
    return root


def training(photographs):
    return {f"train/{'ab'[at % 2]}/{at:02}.png": image for at, image in enumerate(photographs)}


@pytest.fixture(scope="module")
def leaky(photographs, tmp_path_factory):
    """Test image k is training image k changed, in its class, but for number 5. 10 is new."""
    images = training(photographs[:11]) | {"test/b/10.png": photographs[11]}
    for at, (_, change) in enumerate(CHANGES):
        images[f"test/{'ab'[at % 2 if at != 5 else 0]}/{at:02}.png"] = change(photographs[at])
    return write(tmp_path_factory.mktemp("leaky"), images)


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def audit_of(images, measure="pooled", **options):
    labels = ["ab"[at % 2] for at in range(len(images))]
    arrays = [np.asarray(image) for image in images]
    return class_similarity(arrays, measure, labels=labels, **options).audit()


def audit_with(photographs, images, **options):
    """`images` join class a, and are the examples from 4 on."""
    arrays = [np.asarray(image) for image in (*photographs[-4:], *images)]
    labels = ["a", "a", "b", "b", *"a" * len(images)]
    return class_similarity(arrays, "pooled", labels=labels, **options).audit()


@pytest.mark.parametrize("measure", ["pooled", "associations"])
def test_every_kind_of_leak_is_listed(leaky, measure, tmp_path):
    write_results(class_similarity(leaky, measure), tmp_path)
    pairs = sorted(rows_of(tmp_path / "duplicates.csv"), key=lambda row: row["a"][-6:])
    assert list(pairs[0]) == ["a", "b", "kind", "matches", "leak", "conflict"]
    assert [row["kind"] for row in pairs] == [kind for kind, _ in CHANGES]
    for at, row in enumerate(pairs):
        assert row["a"] == f"train/{'ab'[at % 2]}/{at:02}.png"
        assert (row["b"][:4], row["b"][-6:]) == ("test", row["a"][-6:])
        assert (row["leak"], row["conflict"]) == ("True", str(at == 5))
        assert row["matches"] == "" if row["kind"] == "copy" else int(row["matches"]) > 10

    images = {row["path"]: row for row in rows_of(tmp_path / "images.csv")}
    assert len(images) == 22
    assert ",".join(images["test/b/10.png"]) == (
        "path,split,label,suggested_label,suspicion,mislabelled,duplicate_group,skipped"
    )
    assert images["test/b/10.png"]["duplicate_group"] == ""
    assert all(0 <= float(row["suspicion"]) <= 1 for row in images.values())
    groups = [{images[row[side]]["duplicate_group"] for side in "ab"} for row in pairs]
    assert sorted(int(number) for (number,) in groups) == list(range(1, 11))
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["audit"]["leaks"] == [{"split": "test", "leaked": 10, "images": 11}]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("<b>10</b>of 11 test images") < page.index("nearest their own class")


def test_archives_workers_passes_and_kept_copies_change_no_pair(leaky, tmp_path, monkeypatch):
    expected = class_similarity(leaky, "pooled").audit().duplicates_frame()
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        for split in "test", "train":
            archive.add(leaky / split, split)
    monkeypatch.setattr(rereading, "_MOST_PIXELS_HELD", 50_000)
    similarity = class_similarity(tmp_path / "set.tar.gz", "pooled", keep_copies=True)
    assert similarity.audit(workers=3).duplicates_frame().equals(expected)


def test_own_vectors_are_audited_with_their_images(leaky):
    files = sorted(leaky.glob("*/*/*.png"))
    vectors = np.random.default_rng(0).normal(size=(len(files), 8))
    labels = [file.parent.name for file in files]
    pairs = embedding_similarity(vectors, labels, files).audit().duplicates_frame()
    assert sorted(int(name[-6:-4]) for name in pairs.a) == list(range(len(CHANGES)))
    assert list(pairs.kind).count("copy") == 3
    assert not embedding_similarity(vectors, labels).audit().duplicates


def test_equal_vectors_leak(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(12, 8))
    vectors[1] = vectors[7]
    splits = ["test"] * 4 + ["train"] * 8
    np.savez(tmp_path / "set.npz", vectors=vectors, labels=np.arange(12) % 2, split=splits)
    audit = embedding_similarity(tmp_path / "set.npz").audit()
    assert list(map(str, audit.leaks)) == ["1 of 4 test images also occurs in training"]
    assert audit.duplicates_frame().iloc[0, :3].tolist() == ["row 8", "row 2", "copy"]


def test_the_training_original_stays_and_its_test_copy_goes(photographs, tmp_path):
    write(tmp_path, training(photographs[:4]) | {"test/a/00.png": photographs[0]})
    audit = class_similarity(tmp_path, "pooled", split="all").audit()
    last = audit.images_frame().iloc[-1]
    assert (last.path, last.skipped) == ("test/a/00.png", "a copy of train/a/00.png")
    assert np.isnan(last.suspicion)
    assert audit.leaks[0].leaked == last.duplicate_group == 1


def test_the_matched_regions_of_a_mirrored_crop_are_in_place(photographs):
    [pair] = audit_with(photographs, [photographs[0], CHANGES[6][1](photographs[0])]).duplicates
    first, second = pair.matched.first, pair.matched.second
    whole = (first.centres + 0.5) / first.image_size * (160, 128)
    part = (second.centres + 0.5) / second.image_size * (112, 90)
    assert part * (-1, 1) + (152, 8) == pytest.approx(whole, abs=3)


def test_two_tight_clusters_of_one_picture_are_joined(photographs):
    """Each image's nearest regions all lie in its own cluster."""
    views = [photographs[0], cropped(photographs[0])]
    images = [view.point(lambda v, k=k: v * (1 - k / 20)) for view in views for k in range(5)]
    audit = audit_with(photographs, images)
    assert set(audit.groups[4:]) == {1}
    assert len(audit.duplicates) == 45


@pytest.mark.parametrize("shared", ["logo", "caption", "background"])
def test_a_shared_part_is_no_duplicate(photographs, shared):
    images = [image.copy() for image in photographs[:8]]
    for image in images:
        if shared == "logo":
            image.paste(photographs[9].resize((70, 60)), (4, 4))
        elif shared == "caption":
            image.paste("white", (0, 90, 160, 128))
            ImageDraw.Draw(image).text((4, 92), "Stock Photos", "black", font_size=24)
        else:
            thing = image.resize((24, 24))
            image.paste(photographs[9])
            image.paste(thing, (70, 50))
    assert audit_of(images).duplicates == []


def test_shirts_of_other_colours_are_kept_and_a_copy_of_one_is_not(photographs):
    shirts = []
    for colour in "red", "blue", "black", "grey", (0, 130, 0), (255, 0, 40):
        shirts.append(Image.new("RGB", (200, 200), "white"))
        outline = [(20, 60), (70, 25), (130, 25), (180, 60), (140, 80), (140, 180), (60, 180)]
        ImageDraw.Draw(shirts[-1]).polygon(outline, fill=colour)
    reasons = audit_with(photographs, [*shirts, saved_again(shirts[1], 90)]).collection.reasons
    assert list(reasons) == [10]


def test_small_defects_and_a_fixed_camera_s_frames_are_kept(photographs):
    random, scene = np.random.default_rng(0), np.asarray(photographs[0].resize((800, 640)))
    frames = []
    for at in range(6):
        frame = scene + random.normal(0, 1.5, scene.shape)
        spot = frame[100 * at + 50 : 100 * at + 55, 100 * at + 50 : 100 * at + 55]
        spot += 40 if spot.mean() < 128 else -40
        frames.append(frame.clip(0, 255).astype(np.uint8))
    assert list(audit_with(photographs, [scene, *frames, frames[3]]).collection.reasons) == [11]


def test_all_of_many_noisy_copies_go_and_are_listed_as_a_tree(photographs):
    random, scene = np.random.default_rng(0), np.asarray(photographs[0].resize((64, 48)))
    frames = (scene + random.normal(0, 1, (90, *scene.shape))).clip(0, 255).astype(np.uint8)
    audit = audit_with(photographs, frames)
    assert sorted(audit.collection.reasons) == list(range(5, 94))
    assert [(pair.a, pair.b) for pair in audit.duplicates] == [(4, at) for at in range(5, 94)]


def test_a_slow_film_is_not_one_picture(photographs):
    start, end = (image.resize((48, 48)) for image in photographs[:2])
    frames = [Image.blend(start, end, share) for share in np.linspace(0, 0.3, 60)]
    reasons = audit_with(photographs, frames).collection.reasons
    assert 20 < len(reasons) < 55
    assert max(np.diff([at for at in range(4, 64) if at not in reasons])) < 20


def test_overlapping_boxes_of_one_image_are_no_duplicates(photographs, tmp_path):
    write(tmp_path, {"one.png": photographs[0], "two.png": photographs[5]})
    shutil.copy(tmp_path / "two.png", tmp_path / "again.png")
    rows = ["path,label,xmin,ymin,xmax,ymax", "one.png,a,0,0,150,120", "one.png,a,10,8,160,128"]
    rows += ["two.png,b,0,0,70,128", "two.png,b,80,0,160,128", "again.png,a,0,0,70,128"]
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    audit = class_similarity(tmp_path / "boxes.csv", "pooled").audit()
    [pair] = audit.duplicates_frame().itertuples()
    assert {pair.a, pair.b} == {"two.png [0, 0, 70, 128]", "again.png [0, 0, 70, 128]"}
    boxes = audit.images_frame().sort_index()[["left", "top", "right", "bottom"]]
    assert [10, 8, 160, 128] in boxes.to_numpy().tolist()


def test_no_two_hand_signs_are_duplicates(data):
    assert class_similarity(data / "signs", "pooled").audit().duplicates == []


def test_tiny_turned_photographs_need_fewer_matches_than_tiny_figures():
    figure = np.zeros((28, 28, 3), np.float32)
    figure[4:24, 12:16] = 1
    photograph = (
        np.asarray(Image.fromarray(skimage.data.astronaut()).resize((32, 32)), np.float32) / 255
    )
    assert Picture(photograph).is_tiny_photograph
    assert not Picture(figure).is_tiny_photograph
    assert not Picture(photograph.repeat(3, 0).repeat(3, 1)).is_tiny_photograph

import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from covaria import class_similarity, embedding_similarity
from covaria.taxonomy.audit.findings import findings


def test_a_mislabelled_image_and_a_misplaced_class_come_first():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(6), 10)
    centres = random.normal(size=(2, 50)).repeat(3, axis=0) + random.normal(0, 0.5, (6, 50))
    vectors = centres[labels] + random.normal(0, 0.5, (60, 50))
    labels[7] = 4
    similarity = embedding_similarity(vectors, labels, reference=dict(enumerate("aaabba")))
    found = findings(similarity)
    [image], [place] = found.mislabelled, found.misplaced
    assert (similarity.collection.paths[image.image].name, image.closer_label) == ("row 8", 0)
    assert (place.label, place.category, place.closer_category, place.support) == (5, "a", "b", 1)
    assert all(i // 3 == j // 3 for i, j in (pair.classes for pair in found.confusable[:6]))


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_near_duplicates_are_verified_and_a_shared_logo_is_none(folder, measure):
    shutil.rmtree(folder / "spoon")
    logo = Image.open(folder / "gravel/view-01.jpg").crop((0, 0, 56, 56))
    for name in "cup/view-04.jpg", "camera/view-04.jpg":
        image = Image.open(folder / name)
        image.paste(logo)
        image.save(folder / name)
    Image.open(folder / "cup/view-01.jpg").crop((20, 9, 190, 180)).save(folder / "camera/crop.jpg")
    shutil.copy(folder / "cup/view-02.jpg", folder / "gravel/copy.jpg")
    similarity = class_similarity(folder, measure)
    names = [similarity.collection.shown(path) for path in similarity.collection.paths]
    found = {
        frozenset(names[image] for image in case.images): case.matched
        for case in findings(similarity).near_duplicates
    }
    assert len(found[frozenset(["cup/view-01.jpg", "camera/crop.jpg"])].first) > 30
    assert found[frozenset(["cup/view-02.jpg", "gravel/copy.jpg"])] is None
    assert all(pair & {"camera/crop.jpg", "gravel/copy.jpg"} for pair in found)


def test_a_mirrored_crop_is_found_with_its_regions_in_place(folder):
    mirrored = ImageOps.mirror(Image.open(folder / "camera/view-01.jpg").crop((0, 0, 180, 180)))
    mirrored.save(folder / "gravel/a.png")
    cases = findings(class_similarity(folder)).near_duplicates
    [matched] = [case.matched for case in cases if case.images == (0, 8)]
    assert matched.first.centres * [-1, 1] + [179, 0] == pytest.approx(
        matched.second.centres, abs=4
    )

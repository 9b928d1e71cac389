import shutil

import numpy as np
import pytest
from PIL import Image

from covaria import class_similarity, embedding_similarity
from covaria.taxonomy.findings import findings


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


def test_near_duplicates_are_given_by_their_place_in_the_collection(folder):
    Image.open(folder / "cup/view-01.jpg").crop((20, 9, 190, 180)).save(folder / "camera/crop.jpg")
    shutil.copy(folder / "camera/view-02.jpg", folder / "camera/skipped.jpg")
    shutil.copy(folder / "cup/view-02.jpg", folder / "gravel/copy.jpg")
    similarity = class_similarity(folder, "pooled")
    names = [similarity.collection.shown(path) for path in similarity.collection.paths]
    found = {
        frozenset(names[image] for image in case.images): case.matched
        for case in findings(similarity).near_duplicates
    }
    assert len(found[frozenset(["cup/view-01.jpg", "camera/crop.jpg"])].first) > 20
    assert found[frozenset(["cup/view-02.jpg", "gravel/copy.jpg"])] is None


@pytest.mark.parametrize(("classes", "size"), [(2, 30), (6, 3), (20, 10), (60, 4)])
def test_random_classes_give_no_findings(classes, size):
    """The images have structure of their own, as photographs do. The labels ignore it."""
    labels = np.arange(classes * size) % classes
    for seed in range(3):
        random = np.random.default_rng(seed)
        kinds = random.normal(size=(5, 24))[random.integers(5, size=len(labels))]
        vectors = kinds + random.normal(0, 0.5, kinds.shape)
        reference = {label: "ab"[label % 2] for label in range(classes)}
        similarity = embedding_similarity(vectors, labels, reference=reference)
        found = findings(similarity)
        assert not similarity.classes_differ
        assert found.confusable == found.misplaced == found.mislabelled == []
        assert similarity.tree().groups() == []


@pytest.mark.parametrize("seed", range(3))
def test_of_distinct_classes_only_the_planted_pair_is_reported(seed):
    random, labels = np.random.default_rng(seed), np.arange(300) % 20
    centres = np.eye(20, 40)
    vectors = random.normal(0, 0.15, (300, 40))
    unrelated = embedding_similarity(centres[labels] + vectors, labels)
    assert unrelated.classes_differ
    assert findings(unrelated).confusable == unrelated.tree().groups() == []
    centres[7] = 0.9 * centres[3] + 0.4 * centres[7]
    planted = embedding_similarity(centres[labels] + vectors, labels)
    assert [pair.classes for pair in findings(planted).confusable] == [(3, 7)]
    assert [sorted(group.classes) for group in planted.tree().groups()] in ([], [["3", "7"]])


def test_results_have_short_reprs_a_frame_and_a_plot():
    from matplotlib.figure import Figure

    random, labels = np.random.default_rng(0), np.arange(400) % 40
    vectors = random.normal(size=(8, 30))[labels // 5] + random.normal(size=(400, 30))
    names = [f"<b>$^{label}$" for label in labels]
    result = embedding_similarity(
        vectors, names, reference=dict(zip(names, map(str, labels // 5), strict=True))
    )
    found, tree = findings(result), result.tree()
    assert len(tree.groups()) == 8
    parts = [
        *vars(result.against(dict.fromkeys(names[:2], "a"))).values(),
        result.bootstrap,
        result.agreement,
        result.nearest_classes,
        result.agreement.levels[0],
        result.objects,
        found.audit,
    ]
    for part in result, found, tree, tree.groups()[0], *parts:
        assert isinstance(part, np.ndarray) or len(repr(part)) < 200, type(part)
    assert result.to_frame().loc[result.classes[1], result.classes[2]] == result.matrix[1, 2]
    assert "&lt;b&gt;$^" in result._repr_html_()
    figure = result.plot(Figure())
    figure.draw_without_rendering()
    shown = [label.get_text() for label in figure.axes[1].get_yticklabels()]
    assert shown == [result.classes[leaf] for leaf in tree.order]

import numpy as np
import pytest

from covaria import class_similarity, embedding_similarity
from covaria.taxonomy.audit.classifier import LeaveOneOut, shortened
from covaria.taxonomy.audit.labels import judge_labels


def clusters(classes, size, seed=0, noise=0.6, length=24):
    random, labels = np.random.default_rng(seed), np.arange(classes * size) % classes
    vectors = random.normal(size=(classes, length))[labels]
    vectors += random.normal(0, noise, vectors.shape)
    return (vectors - vectors.mean(axis=0)).astype(np.float32), labels


def test_leaving_out_equals_fitting_without():
    vectors, labels = clusters(3, 40, noise=2, length=10)
    everyone = np.ones(120, bool)
    left_out = LeaveOneOut(vectors, labels, everyone).scores(np.arange(4))
    for row in range(4):
        without = LeaveOneOut(vectors, labels, np.arange(120) != row).scores(np.array([row]))
        # The shrinkage itself follows all the images.
        assert left_out[:2, row] == pytest.approx(without[:2, 0], rel=0.005)
        assert left_out[2:, row] == pytest.approx(without[2:, 0], abs=1e-5)


def test_shortened_vectors_keep_their_dot_products():
    vectors, _ = clusters(2, 10, length=300)
    short = shortened(vectors)
    assert short.shape == (20, 20)
    assert short @ short.T == pytest.approx(vectors @ vectors.T, abs=0.05)


@pytest.mark.parametrize(("classes", "size"), [(2, 200), (20, 20), (100, 6)])
@pytest.mark.parametrize("wrong", [0, 12, 40])
def test_the_flags_follow_the_number_of_wrong_labels(classes, size, wrong):
    vectors, truth = clusters(classes, size)
    labels = truth.copy()
    labels[:wrong] = (labels[:wrong] + classes // 2) % classes
    audit = embedding_similarity(vectors, labels).audit()
    assert len(set(audit.flagged) ^ set(range(wrong))) <= wrong // 12
    assert audit.estimated_wrong == pytest.approx(wrong, abs=2)
    assert np.mean(np.array(audit.suggested) == truth.astype(str)) > 0.99
    assert audit.images_frame().suspicion.is_monotonic_decreasing


def test_classes_with_many_looks_are_judged_by_neighbours():
    vectors, looks = clusters(40, 15, noise=0.3, length=8)
    labels = looks % 2
    labels[:15] ^= 1
    flagged = np.flatnonzero(judge_labels(vectors, labels, np.arange(600)).suspicion > 0.5)
    assert len(set(flagged) ^ set(range(15))) <= 3


def test_duplicates_neither_vouch_for_nor_accuse_each_other():
    vectors, labels = clusters(10, 12)
    repeated = np.array([*range(120), *[0] * 8, 1])
    labels = labels[repeated]
    labels[[0, *range(120, 129)]] = 5
    suspicion = judge_labels(vectors[repeated], labels, repeated).suspicion
    assert np.flatnonzero(suspicion > 0.5).tolist() == [0, *range(120, 129)]


def test_other_splits_are_judged_and_unlabelled_images_get_a_suggestion(tmp_path):
    vectors, truth = clusters(5, 20)
    labels = np.array(list("abcde"))[truth]
    labels[[90, 91]] = "c", "z"
    splits = ["train"] * 80 + ["test"] * 20
    np.savez(tmp_path / "set.npz", vectors=vectors, labels=labels, split=splits)
    audit = embedding_similarity(tmp_path / "set.npz").audit()
    assert (audit.flagged.tolist(), audit.suggested[90]) == ([90], "a")
    assert (audit.suspicion[91], audit.suggested[91]) == (0, "z")
    truth[7] = -1
    verdicts = judge_labels(vectors, truth, np.arange(100))
    assert (verdicts.suspicion[7], verdicts.suggested[7]) == (0, 2)


@pytest.mark.parametrize("noise", [3, 6])
@pytest.mark.parametrize("classes", [2, 10])
def test_classes_that_overlap_are_not_accused(classes, noise):
    vectors, labels = clusters(classes, 600 // classes, noise=noise)
    assert len(embedding_similarity(vectors, labels).audit().flagged) <= 6


@pytest.mark.parametrize("measure", ["pooled", "associations"])
def test_a_test_image_in_the_wrong_class_comes_first(nested, measure, tmp_path):
    for file in nested.glob("*/c*/*.jpg"):
        split = "test" if file.stem == "view-01" else "train"
        label = "cup" if (split, file.parent.name) == ("test", "camera") else file.parent.name
        target = tmp_path / split / label / f"{file.parent.name}-{file.name}"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.read_bytes())
    top = class_similarity(tmp_path, measure).audit().images_frame().iloc[0]
    assert (top.path, top.suggested_label) == ("test/cup/camera-view-01.jpg", "camera")

import pickle

import numpy as np
import pytest
from skimage import data as photographs

import covaria
from covaria import CovariaError
from covaria import descriptors as d
from covaria.descriptors.projections.estimation import fit_whitening
from covaria.descriptors.registry import DESCRIPTORS


@pytest.fixture(scope="module")
def scenes():
    return [
        covaria.Scene(image[:300, :300]) for image in (photographs.camera(), photographs.coins())
    ]


@pytest.fixture(scope="module")
def regions(scenes):
    return covaria.detect(scenes[0], max_features=60)


def test_principal_components_are_the_leading_singular_vectors():
    random = np.random.default_rng(0)
    rows = random.normal(size=(5000, 6)) @ random.normal(size=(6, 6)) + 10
    fit = d.principal_components(np.vstack([rows, np.zeros((900, 6))]), 3)
    directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:3]
    np.testing.assert_allclose(np.abs(directions @ fit.matrix), np.eye(3), atol=1e-4)
    np.testing.assert_allclose(fit(rows).mean(axis=0), 0, atol=1e-4)
    assert not fit(np.zeros((1, 6))).any()


def test_a_whitening_makes_the_noise_round_and_orders_the_signal():
    random = np.random.default_rng(1)
    rows = random.normal(size=(4000, 4)) * [1, 20, 3, 0.1]
    noisy = rows + random.normal(size=rows.shape) @ np.tri(4) * [1, 9, 2, 0.1]
    fit = fit_whitening([(rows, noisy)], 4, 4, "")
    np.testing.assert_allclose(np.cov((fit(rows) - fit(noisy)).T), np.eye(4), atol=0.02)
    assert (np.diff(fit(rows).var(axis=0)) < 0).all()


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_every_descriptor_reduces_with_its_shipped_projection(scenes, regions, name):
    methods = [name, d.Reduced(name, 9), d.Reduced(name, 4)]
    whole, nine, four = covaria.describe_each(scenes[0], regions, methods)
    np.testing.assert_allclose(four.descriptors, nine.descriptors[:, :4], atol=1e-4)

    def distances(features):
        values = features.descriptors.astype(float)
        return np.linalg.norm(values[:, None] - values, axis=2)

    # The leading components keep most of each distance, and never add to it.
    assert (distances(nine) <= distances(whole) * 1.002 + 1e-5).all()
    assert distances(nine).mean() > 0.5 * distances(whole).mean()
    with pytest.raises(CovariaError, match="different descriptors"):
        covaria.match(four, whole)


def test_a_users_fit_is_saved_loaded_and_kept_apart(scenes, regions, tmp_path):
    fit = covaria.fit_projection("gloh", scenes, 20)
    assert fit == covaria.fit_projection("gloh", iter(scenes), 20, workers=2)
    fit.save(tmp_path / "basis")
    own = d.Gloh(projection=d.Projection.load(tmp_path / "basis"))
    assert pickle.loads(pickle.dumps(own)) == own == d.Gloh(projection=fit)
    methods = [own, d.Gloh(projection=None), d.Reduced(own, 5), d.Reduced("gloh", 20)]
    found, raw, short, shipped = covaria.describe_each(scenes[0], regions, methods)
    expected = (raw.descriptors - fit.mean) @ fit.matrix
    np.testing.assert_allclose(found.descriptors, expected, atol=1e-5)
    np.testing.assert_allclose(short.descriptors, expected[:, :5], atol=1e-5)
    with pytest.raises(CovariaError, match="different descriptors"):
        covaria.match(found, shipped)


def test_a_users_function_is_reduced_or_whitened(scenes, regions):
    def middle_row(patches):
        return patches[:, 16]

    for whiten in (False, True):
        fit = covaria.fit_projection(middle_row, scenes, whiten=whiten)
        assert np.allclose(fit.matrix.T @ fit.matrix, np.eye(32), atol=1e-4) != whiten
        found = covaria.describe(scenes[0], regions, d.Reduced(middle_row, 6, fit))
        assert found.descriptors.shape == (60, 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.Reduced("sift", 129), "128 components, not 129"),
        (lambda: d.Reduced("sift", 0), "at least 1"),
        (lambda: d.Reduced(np.mean, 3), "mean needs a projection"),
        (lambda: d.Reduced("sift", 2, d.Projection([0, 0], np.eye(2))), "length 2, not 128"),
        (lambda: d.Gloh(projection=d.Projection([0, 0], np.eye(2))), "length 2, not 272"),
        (lambda: d.Gloh(projection=d.Projection([0], [[1]], "spin")), "fitted on spin, not gloh"),
        (lambda: d.Projection([0, 0], np.eye(3)), r"\(D,\) mean"),
        (lambda: d.principal_components(np.ones((9, 4)), 2), "all the same"),
        (lambda: covaria.fit_projection("gloh", [np.zeros((40, 40))]), "more images"),
        (lambda: covaria.fit_projection("jla", ["missing.png"], 15), "length 14 to 15"),
        (lambda: covaria.fit_projection("jla", "folder"), "list of images"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(CovariaError, match=message):
        call()


def test_only_projection_files_load(tmp_path):
    path = tmp_path / "basis.npz"
    with pytest.raises(CovariaError, match="No such file"):
        d.Projection.load(path)
    fields = {"version": 1, "source": "", "mean": np.zeros(2), "matrix": np.eye(2)}
    for change, message in [
        ({"version": 2}, "format version 2"),
        ({"mean": np.array([0, None])}, "Python objects"),
        ({"matrix": np.eye(3)}, "needs a"),
    ]:
        np.savez(path, **fields | change)
        with pytest.raises(CovariaError, match=message):
            d.Projection.load(path)
    for content in (b"", b"text", path.read_bytes()[:-30]):
        path.write_bytes(content)
        with pytest.raises(CovariaError, match="damaged"):
            d.Projection.load(path)

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import cdist
from skimage import data

import covaria
from covaria.benchmark import rendered_scene
from covaria.formats.sift_order import swap_convention
from covaria.matching.estimation import model_errors
from covaria.matching.kernels.compact import compact_rows
from covaria.matching.many import pair
from covaria.matching.many.bands import matches_in_bands
from covaria.matching.many.geometry import two_view_geometry
from covaria.matching.many.reduction import reduced
from covaria.matching.many.templates import align_templates, cut_templates, is_aligned
from covaria.matching.many.tracks import Tracks
from covaria.matching.neighbours import TwoWaySearch
from covaria.matching.passes.nearest import Conditions


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    truth = rendered_scene(folder, views=2, sweep=15).pairs[0].truth
    return *(covaria.extract(folder / f"view{at}.png") for at in (0, 1)), truth


def test_a_band_over_the_whole_image_gives_the_mutual_nearest_neighbours(views):
    a, b, truth = views[0][:300], views[1][:250], views[2]
    found = matches_in_bands(a, b, truth.fundamental, share=1)
    expected = covaria.match(a, b, ratio=None)
    order = np.argsort(found.pairs[:, 0])
    assert found.pairs[order].tolist() == expected.pairs.tolist()
    assert found.distances[order] == pytest.approx(expected.distances)


def test_a_narrow_band_keeps_the_right_matches(views):
    a, b, truth = views
    exact = covaria.match(a, b)
    errors = model_errors("fundamental", truth.fundamental, *_points(a, b, exact.pairs))
    right = set(exact[errors < 0.5])
    assert len(right & set(matches_in_bands(a, b, truth.fundamental, 0.02))) > 0.95 * len(right)


@pytest.mark.parametrize("first_regions", [30, 200, 10_000])
def test_few_regions_lead_to_the_matches_of_all(views, monkeypatch, first_regions):
    a, b, truth = views
    monkeypatch.setattr(pair, "_FIRST_REGIONS", first_regions)
    found = pair.verified_pairs(Conditions(), a, b)
    errors = model_errors("fundamental", truth.fundamental, *_points(a, b, found))
    assert len(found) > len(covaria.match(a, b))
    assert np.mean(errors < 3) > 0.98


def test_reduced_sift_gives_nearly_the_same_matches(views):
    stored = [
        replace(side, descriptors=swap_convention(side.descriptors, "sift")) for side in views[:2]
    ]
    whole = set(map(tuple, pair.verified_pairs(Conditions(), *stored).tolist()))
    a, b = (reduced(side, "rootsift") for side in stored)
    found = set(map(tuple, pair.verified_pairs(Conditions(), a, b).tolist()))
    assert a.descriptors.shape == (len(a), 64)
    assert len(whole & found) > 0.93 * len(whole | found)
    assert reduced(stored[0], "gloh") is stored[0]
    flat = replace(stored[0], descriptors=0 * stored[0].descriptors)
    assert not reduced(flat, "rootsift").descriptors.any()


@pytest.mark.parametrize(("length", "deviation"), [(64, 10), (64, 500), (3, 500), (33, 30)])
def test_compact_rows_are_searched_exactly(length, deviation):
    components = np.random.default_rng(0).normal(0, deviation, (150, length))
    rows = compact_rows(np.vstack([components, -components]))
    assert np.linalg.norm(rows - 128.0, axis=1).max() <= 127
    assert deviation > 10 or np.array_equal(rows[:150], np.rint(components) + 128)
    search, distances = TwoWaySearch(rows[:130], rows[130:]), cdist(rows[:130], rows[130:])
    some = np.arange(5, 170, 3)
    for found, table in (search.forward(), distances), (search.backward(some), distances.T[some]):
        assert np.array_equal(found.index, table.argmin(axis=1))
        assert found.second_distance == pytest.approx(np.sort(table)[:, 1])


def test_a_ratio_is_a_further_condition(views):
    a, b, _ = views
    found = set(map(tuple, pair.verified_pairs(Conditions(ratio=0.5), a, b).tolist()))
    assert len(found) > 50
    assert found <= set(covaria.match(a, b, ratio=0.5))


def test_a_caption_does_not_relate_two_photographs():
    def captioned(pixels):
        picture = Image.fromarray(pixels[:300, :400]).convert("L")
        pen = ImageDraw.Draw(picture)
        pen.rectangle([0, 245, 400, 300], 0)
        pen.text(
            (5, 250),
            "2026-05-17 Survey QK4 (c) Aerial\nSite 93, flight B7 #2815",
            255,
            font_size=20,
        )
        return covaria.extract(picture)

    a, b = captioned(data.camera()), captioned(data.coffee())
    assert len(covaria.filter_matches(a, b, covaria.match(a, b))) > 30
    assert not len(pair.verified_pairs(Conditions(), a, b))


def test_tracks_are_those_of_a_plain_union_of_sets():
    random, counts = np.random.default_rng(0), [9, 0, 7, 8, 6]
    tracks = Tracks(counts)
    sets = {(image, row): {(image, row)} for image, n in enumerate(counts) for row in range(n)}
    for _ in range(12):
        a, b = random.choice([0, 2, 3, 4], 2, replace=False).tolist()
        pairs = random.integers(6, size=(4, 2))
        tracks.join(a, b, pairs)
        for row_a, row_b in pairs.tolist():
            joined = sets[a, row_a] | sets[b, row_b]
            if len({image for image, _ in joined}) == len(joined):
                sets.update(dict.fromkeys(joined, joined))
    labels = tracks.track_of.tolist()
    found = [
        {key for key, label in zip(sets, labels, strict=True) if label == own} for own in labels
    ]
    assert found == list(sets.values())
    assert max(map(len, found)) == 4


@pytest.mark.parametrize(("error", "share"), [(0.8, 0.8), (4.0, 0.6)])
def test_a_template_is_found_from_a_rough_start(error, share):
    """The fine window alone reaches 3 pixels."""
    first, second = covaria.Scene(data.camera()[:, :400]), covaria.Scene(data.camera()[:, 30:] // 2)
    centres = covaria.detect(first, max_features=200).centres
    centres = centres[(abs(centres - [215, 256]) < [150, 200]).all(axis=1)]
    windows = np.dstack([np.tile(np.eye(2), (len(centres), 1, 1)), centres])
    templates = cut_templates(first.scale_space, windows)
    windows[:, 0, 2] += error - 30
    aligned = align_templates(templates, second.scale_space, windows)
    misses = aligned["frame"][:, :, 2] - (centres - [30, 0])
    assert np.mean(is_aligned(aligned) & (np.hypot(*misses.T) < 0.2)) > share


def test_the_geometry_tells_a_plane_from_a_scene_in_depth(views):
    a, b, truth = views
    points_a, points_b = _points(a, b, pair.verified_pairs(Conditions(), a, b))
    _, deep = two_view_geometry(points_a, points_b, 3, (truth.a.K, truth.b.K))
    inliers, copy = two_view_geometry(points_a, points_a, 3, None)
    assert not deep.is_planar
    assert deep.essential is not None
    assert (copy.is_planar, copy.essential, inliers.all()) == (True, None, True)
    assert two_view_geometry(points_a[:14], points_b[:14], 3, None) is None


def _points(a, b, pairs):
    return a.centres[pairs[:, 0]], b.centres[pairs[:, 1]]

from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import gaussian_filter

from covaria import CovariaError, Extraction, Pairing, extract_files

COUNT, STEP, SIDE = 40, 32, 96
NEIGHBOURS = {frozenset((at, (at + 1) % COUNT)) for at in range(COUNT)}


def write_loop(folder, places=(), numbers=range(COUNT)):
    """Windows that go once round a cylinder. Each overlaps two on either side."""
    noise = gaussian_filter(np.random.default_rng(0).random((SIDE, COUNT * STEP)), 2, mode="wrap")
    pixels = np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(np.uint8)
    for at, number in enumerate(numbers):
        tags = Image.Exif()
        if at in places:  # on a circle, with no altitude
            angle = 2 * np.pi * at / COUNT
            north, east = (round(30 + 9 * turn(angle), 3) for turn in (np.cos, np.sin))
            tags.get_ifd(0x8825).update({2: (10.0, 30.0, north), 4: (20.0, 15.0, east)})
        window = np.roll(pixels, -at * STEP, axis=1)[:, :SIDE]
        Image.fromarray(window).save(folder / f"{number}.png", exif=tags.tobytes())


def matched(folder, select, numbers=range(COUNT)):
    found = extract_files(folder, folder / "a.db", pairing=Pairing(select=select)).matches
    place = {f"{number}.png": at for at, number in enumerate(numbers)}
    assert max(Counter(name for pair in found for name in pair).values()) <= 30
    return {frozenset(map(place.get, pair)): count for pair, count in found.items()}


@pytest.mark.parametrize(
    ("select", "places"), [("similar", ()), ("gps", range(COUNT)), ("gps", range(0, COUNT, 2))]
)
def test_a_selection_finds_the_neighbours_whatever_their_names(tmp_path, select, places):
    numbers = np.random.default_rng(1).permutation(COUNT)
    write_loop(tmp_path, places, numbers)
    found = matched(tmp_path, select, numbers)
    assert all(found.get(pair) for pair in NEIGHBOURS)
    assert len(found) < COUNT * (COUNT - 1) / 4
    if len(places) == COUNT:  # The positions alone have chosen.
        assert all(min(np.ptp([*pair]), COUNT - np.ptp([*pair])) < 9 for pair in found)


def test_a_sequence_follows_the_numbers_in_the_names_and_closes_its_loop(tmp_path):
    write_loop(tmp_path)
    found = matched(tmp_path, "sequence")
    assert all(frozenset((at, at + 8)) in found for at in range(COUNT - 8))
    assert found[frozenset((0, COUNT - 1))] > 15
    groups = DisjointSet(range(COUNT))
    for pair in filter(found.get, found):
        groups.merge(*pair)
    assert groups.n_subsets == 1
    assert all(np.ptp([*pair]) in (1, 2, COUNT - 2, COUNT - 1) for pair in filter(found.get, found))


@pytest.mark.parametrize("select", ["similar", "sequence", "gps"])
@pytest.mark.parametrize("count", [1, 3])
def test_blank_images_without_positions_are_no_error(tmp_path, select, count):
    for at in range(count):
        Image.new("L", (40, 40), at).save(tmp_path / f"{at}.png")
    few, pairing = Extraction(max_features=9), Pairing(select=select)
    done = extract_files(tmp_path, tmp_path / "a.db", extraction=few, pairing=pairing)
    assert not any(done.matches.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "near"}, "similar"),
        ({"select": "gps", "pairs": [("a", "b")]}, "not both"),
        ({"select": "gps", "verify": False}, "needs verified"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(CovariaError, match=message):
        Pairing(**options)

import weakref
from functools import partial
from itertools import combinations, islice

import numpy as np
import pytest

from covaria import Cache
from covaria.batch import pairs as pairs_module
from covaria.runtime.blocks import map_pairs


@pytest.mark.parametrize("workers", [1, 3])
def test_every_pair_is_compared_once_with_few_images_in_memory(workers):
    alive, most = weakref.WeakValueDictionary(), 0

    def load(image):
        alive[object()] = data = np.array([image])
        return data

    pairs = np.random.default_rng(0).permutation([*combinations(range(100), 2), (7, 3)])
    found = []
    for (a, b), result in map_pairs(lambda a, b: 1000 * a + b, pairs, load, workers=workers):
        assert result == 1000 * a + b
        found.append([a, b])
        most = max(most, len(alive))
    assert sorted(found) == sorted(pairs.tolist())
    assert most <= (40 if workers == 1 else 80)  # a band of rows, and two sides


def test_a_stopped_run_resumes_and_other_data_is_never_stale(monkeypatch):
    images = list(np.random.default_rng(0).integers(256, size=(12, 5, 8), dtype=np.uint8))
    pairs, calls, match = np.array([*combinations(range(12), 2)]), [], pairs_module.match
    monkeypatch.setattr(pairs_module, "match", lambda *a, **k: calls.append(1) or match(*a, **k))

    def run(cache, ratio=0.9, first=None):
        calls.clear()
        compare = partial(pairs_module._unverified, ratio, True)
        found = islice(map_pairs(compare, pairs, images.__getitem__, cache), first)
        return {pair: matches.tolist() for pair, matches in found}, len(calls)

    cache, (expected, _) = Cache(), run(None)
    _, finished = run(cache, first=20)
    assert run(cache) == (expected, 66 - finished)
    assert run(cache) == (expected, 0)
    assert run(cache, ratio=1) == run(None, ratio=1)
    images[5] = images[5][::-1]
    assert run(cache) == (run(None)[0], 11)

import numpy as np
import pytest
import tifffile
from skimage.data import astronaut
from tiny_dinov2 import write_tiny_dinov2

from covaria import class_similarity
from covaria.taxonomy import Learned, Pooled


@pytest.mark.parametrize("marker", [np.nan, -9999])
@pytest.mark.parametrize("name", ["pooled", "learned"])
def test_a_margin_without_data_changes_no_vector(name, marker, tmp_path):
    measure = Pooled() if name == "pooled" else Learned(write_tiny_dinov2(tmp_path / "model"))
    tile = astronaut()[:90, 200:300] / np.float32(255)
    framed = np.pad(tile, ((3, 0), (20, 70), (0, 0)), constant_values=marker)
    np.testing.assert_array_equal(measure.read(framed), measure.read(tile))


def test_a_tile_without_any_data_is_skipped(tmp_path):
    tiles = np.random.default_rng(0).random((5, 32, 32), np.float32)
    tiles[4] = np.nan
    for number, (label, tile) in enumerate(zip("aabbb", tiles, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / label / f"{number}.tif", tile)
    [skipped] = class_similarity(tmp_path, "pooled").collection.skipped
    assert (skipped.path.name, skipped.reason) == ("4.tif", "none of its pixels has data")

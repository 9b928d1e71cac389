"""The Laplacian of Gaussian (Lindeberg 1998)."""

from dataclasses import dataclass

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, absolute, load, store
from covaria.detectors.blobs.laplacian import LaplacianDetector
from covaria.detectors.extrema import Search, gaussian_rows, octave_peaks, scan_octaves, three_rows
from covaria.imaging.octaves import Octaves


@dataclass(frozen=True, kw_only=True)
class LaplacianOfGaussian(LaplacianDetector):
    """Extrema of σ² (Lxx + Lyy) over position and scale."""

    def peaks(self, octaves: Octaves) -> Array:
        return octave_peaks(
            octaves, _scan, self.threshold, strict=self.strict, edge_ratio=self.edge_ratio
        )


@kernel
def _scan(search: Search) -> int:
    return scan_octaves(search, _laplacian_row)


@inline
def _laplacian_row(search: Search, tile: int, place: int, y: int, row: Array) -> None:
    """|σ²∇²L|, from the nine-point stencil, whose error does not depend on the direction."""
    pixels, sigma = search.stream.pixels, search.stream.rings[place]["sigma"]
    rows = gaussian_rows(search, tile, place)
    upper_row, own_row, lower_row = three_rows(rows, y)
    for x in range(0, rows.width, LANES):
        above, at, below = upper_row + x, own_row + x, lower_row + x
        sides = load(pixels, at - 1) + load(pixels, at + 1)
        sides += load(pixels, above) + load(pixels, below)
        corners = load(pixels, above - 1) + load(pixels, above + 1)
        corners += load(pixels, below - 1) + load(pixels, below + 1)
        store(row, x, sigma**2 / 6 * absolute(4.0 * sides + corners - 20.0 * load(pixels, at)))

"""Sub-pixel maxima of a response: of one map, or over position and scale.

Responses are held a few rows at a time, so a search needs next to no memory of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, bits, load, maximum, store, trailing_zeros
from covaria.detectors.subpixel import RING, fit_maxima, maxima_table, note_maximum
from covaria.imaging.scale_space import LEVELS_PER_OCTAVE, Octaves

_RUN = 6 * LANES
_EDGE = 2  # A response needs a pixel on each side, and so does a maximum of it.
_PIXELS_PER_PEAK = 128
# How many levels away the peak over scale may lie. A maximum moves from level to level, so
# demanding the peak at its very own pixel and level would lose many at random.
_OWN_REACH = 1.0
_LAPLACIAN_REACH = 2.0


class Search(NamedTuple):
    """The inputs and buffers of one search over some octaves."""

    pixels: Array
    levels: Array
    bands: Array
    source: Array  # what the response is computed from, laid out as `pixels` is
    threshold: float
    by_laplacian: bool
    least_roundness: float
    rows: Array  # (levels of an octave, rows, padded width): the latest rows of responses
    columns: Array
    table: Array  # the maxima of one row, at all levels
    peaks: Array  # rows of x, y, σ, response, drift


def octave_peaks(
    octaves: Octaves,
    scan: Callable[[Search], int],
    threshold: float,
    *,
    source: Array | None = None,
    by_laplacian: bool = False,
    edge_ratio: float = np.inf,
) -> Array:
    """The maxima above a threshold, as rows of x, y, σ, response and drift.

    The drift is how far a maximum moves from one level to the next, in σ, up to 0.6. Where the
    Laplacian selects the scale, it is 0 unless the maximum is a ridge.

    Args:
        octaves: The Gaussian levels.
        scan: A kernel that calls `scan_octaves` with its own response.
        threshold: The least response.
        source: What the response reads, if not the Gaussian levels themselves.
        by_laplacian: Take the scale at which the Laplacian peaks, rather than the response.
        edge_ratio: Drop a maximum that curves this many times more across than along.
    """
    width = int(octaves.levels[0]["width"])
    search = Search(
        octaves.pixels,
        octaves.levels,
        octaves.bands,
        octaves.pixels if source is None else source,
        float(threshold),
        by_laplacian,
        4 / (edge_ratio + 2 + 1 / edge_ratio) if edge_ratio < np.inf else -np.inf,
        np.zeros((LEVELS_PER_OCTAVE, RING, width + _RUN + LANES), np.float32),
        np.empty(width, np.int32),
        maxima_table(3 * (width // 2)),
        np.empty((len(octaves.pixels) // _PIXELS_PER_PEAK, 5)),
    )
    count = scan(search)
    if count > len(search.peaks):  # Only a pattern as dense as a fine checkerboard gets here.
        search = search._replace(peaks=np.empty((count, 5)))
        scan(search)
    return search.peaks[:count]


def map_peaks(response: Array, threshold: float) -> tuple[Array, Array]:
    """The (n, 2) sub-pixel positions and the values of a map's 3 × 3 maxima above a threshold."""
    height, width = response.shape
    peaks = np.empty(((height // 2) * (width // 2), 5))
    rows = np.zeros((RING, width + _RUN + LANES), np.float32)
    response = np.require(response, np.float32, ["C", "W"])
    buffers = np.empty(width, np.int32), maxima_table(width // 2)
    count = _scan_map(response, float(threshold), rows, *buffers, peaks)
    return peaks[:count, :2].copy(), peaks[:count, 3].copy()


@kernel
def scan_source(search: Search) -> int:
    """The `scan` for a response that `source` holds ready."""
    return scan_octaves(search, _copy_row)


@inline
def _copy_row(source: Array, start: int, width: int, sigma: float, row: Array) -> None:
    for x in range(0, width, LANES):
        store(row, x, load(source, start + x))


@kernel
def _scan_map(
    response: Array, threshold: float, rows: Array, columns: Array, table: Array, peaks: Array
) -> int:
    height, width = response.shape
    count = 0
    for below in range(height):
        source, target, y = response[below], rows[below % RING], below - 1
        for x in range(width):
            target[x] = source[x]
        if y < 1:
            continue
        found = _row_maxima(rows, y, 1, width - 1, threshold, columns)
        for index in range(found):
            at = y, columns[index]
            note_maximum(
                table, index, (rows, rows, rows), at, (0.0, 1.0, 0.0), (float(y), 1.0, 1.0)
            )
        count = fit_maxima(table, found, _OWN_REACH, -np.inf, peaks, count)
    return count


@subroutine
def scan_octaves(search: Search, respond: Callable[[Array, int, int, float, Array], None]) -> int:
    """Fill `search.peaks` as far as it reaches, and return how many peaks there are.

    `respond(source, start, width, sigma, row)` writes the response at columns 1 to width − 2 of
    the level's row that begins at `start`, and may write a vector further. σ is in level pixels.
    """
    count = 0
    skipped = 1 if search.by_laplacian else 0  # The outer levels then need no response.
    for index in range(len(search.bands)):
        octave, band = search.levels[index * LEVELS_PER_OCTAVE :], search.bands[index]
        width, height, top = octave[0]["width"], octave[0]["height"], band[1]
        first, end = max(band[3] - top, _EDGE), min(band[4] - top, height - _EDGE)
        for below in range(first - 1, end + 1):
            for place in range(skipped, LEVELS_PER_OCTAVE - skipped):
                level = octave[place]
                start, sigma = level["start"] + below * width, level["sigma"] / level["step"]
                respond(search.source, start, width, sigma, search.rows[place, below % RING])
            if below > first:
                count = _collect_peaks(search, octave, top, below - 1, count)
    return count


@subroutine
def _collect_peaks(search: Search, octave: Array, top: int, y: int, count: int) -> int:
    noted, table, pixels = 0, search.table, search.pixels
    for place in range(1, LEVELS_PER_OCTAVE - 1):
        level, own = octave[place], search.rows[place]
        found = _row_maxima(own, y, _EDGE, level["width"] - _EDGE, search.threshold, search.columns)
        apart = 0 if search.by_laplacian else 1
        finer, coarser = search.rows[place - apart], search.rows[place + apart]
        for x in search.columns[:found]:
            if search.by_laplacian:
                profile = (
                    _laplacian(pixels, octave[place - 1], y, x),
                    _laplacian(pixels, level, y, x),
                    _laplacian(pixels, octave[place + 1], y, x),
                )
            else:
                profile = finer[y % RING, x], own[y % RING, x], coarser[y % RING, x]
            where = float(top + y), level["step"], level["sigma"]
            note_maximum(table, noted, (finer, own, coarser), (y, x), profile, where)
            noted += 1
    reach = _LAPLACIAN_REACH if search.by_laplacian else _OWN_REACH
    return fit_maxima(table, noted, reach, search.least_roundness, search.peaks, count)


@subroutine
def _row_maxima(rows: Array, y: int, first: int, end: int, threshold: float, columns: Array) -> int:
    """List the columns of row y that beat their 8 neighbours. Of equals, the first one wins."""
    above, row, below = rows[(y - 1) % RING], rows[y % RING], rows[(y + 1) % RING]
    count = 0
    for start in range(first, end, _RUN):
        winners = 0  # One word for several vectors: a branch on each would often be mispredicted.
        for shift in range(0, _RUN, LANES):
            x = start + shift
            earlier = maximum(maximum(load(above, x - 1), load(above, x)), load(above, x + 1))
            earlier = maximum(earlier, maximum(load(row, x - 1), threshold))
            later = maximum(maximum(load(below, x - 1), load(below, x)), load(below, x + 1))
            later, value = maximum(later, load(row, x + 1)), load(row, x)
            winners |= bits((value > earlier) & (value >= later)) << shift
        winners &= (1 << min(end - start, _RUN)) - 1
        while winners:
            columns[count] = start + trailing_zeros(winners)
            count, winners = count + 1, winners & winners - 1
    return count


@inline
def _laplacian(pixels: Array, level: Array, y: int, x: int) -> np.float32:
    """|σ²∇²L| at one pixel, up to a factor that an octave's levels share."""
    width = level["width"]
    at = level["start"] + y * width + x
    around = pixels[at - 1] + pixels[at + 1] + pixels[at - width] + pixels[at + width]
    return np.float32(abs(around - 4 * pixels[at]) * level["sigma"] ** 2)

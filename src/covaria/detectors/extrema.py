"""Sub-pixel maxima of a response: of one map, or over position and scale.

Responses are held three rows at a time, so a search needs next to no memory of its own.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, bits, load, maximum, store
from covaria.features import Array
from covaria.imaging.scale_space import LEVELS_PER_OCTAVE, SCALE_STEP, Octaves

_ROWS = 3
_EDGE = 2  # A response needs a pixel on each side, and so does a maximum of it.
_FARTHEST_VERTEX = 1.0
_PIXELS_PER_PEAK = 128
_LARGEST_DRIFT = 0.6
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
    rows: Array  # (levels of an octave, 3, padded width): the latest rows of responses
    columns: Array
    around: Array  # 3 × 3 responses around one peak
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

    The drift is how far a maximum moves from one level to the next, in σ, up to 0.6. It is 0 where
    the Laplacian selects the scale.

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
        np.zeros((LEVELS_PER_OCTAVE, _ROWS, width + 2 * LANES), np.float32),
        np.empty(width + LANES, np.int32),
        np.empty((_ROWS, _ROWS), np.float32),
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
    peaks = np.empty(((height // 2) * (width // 2), 3))
    rows = np.zeros((_ROWS, width + 2 * LANES), np.float32)
    response = np.require(response, np.float32, ["C", "W"])
    count = _scan_map(response, float(threshold), rows, np.empty(width + LANES, np.int32), peaks)
    return peaks[:count, :2].copy(), peaks[:count, 2].copy()


@kernel
def scan_source(search: Search) -> int:
    """The `scan` for a response that `source` holds ready."""
    return scan_octaves(search, _copy_row)


@inline
def _copy_row(source: Array, start: int, width: int, sigma: float, row: Array) -> None:
    for x in range(0, width, LANES):
        store(row, x, load(source, start + x))


@kernel
def _scan_map(response: Array, threshold: float, rows: Array, columns: Array, peaks: Array) -> int:
    height, width = response.shape
    count = 0
    for below in range(height):
        source, target, y = response[below], rows[below % _ROWS], below - 1
        for x in range(width):
            target[x] = source[x]
        if y < 1:
            continue
        for x in columns[: _row_maxima(rows, y, 1, width - 1, threshold, columns)]:
            dx, dy, value, _ = _vertex(rows, y, x)
            peaks[count, 0], peaks[count, 1], peaks[count, 2] = x + dx, y + dy, value
            count += 1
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
                respond(search.source, start, width, sigma, search.rows[place, below % _ROWS])
            if below > first:
                count = _collect_peaks(search, octave, top, below - 1, count)
    return count


@subroutine
def _collect_peaks(search: Search, octave: Array, top: int, y: int, count: int) -> int:
    rows, columns, peaks = search.rows, search.columns, search.peaks
    reach = _LAPLACIAN_REACH if search.by_laplacian else _OWN_REACH
    for place in range(1, LEVELS_PER_OCTAVE - 1):
        level = octave[place]
        finer, middle, coarser = rows[place - 1], rows[place], rows[place + 1]
        found = _row_maxima(middle, y, _EDGE, level["width"] - _EDGE, search.threshold, columns)
        for x in columns[:found]:
            row = y % _ROWS
            before, here, after = finer[row, x], middle[row, x], coarser[row, x]
            if search.by_laplacian:
                before = _laplacian(search.pixels, octave[place - 1], y, x)
                here = _laplacian(search.pixels, level, y, x)
                after = _laplacian(search.pixels, octave[place + 1], y, x)
            curvature = 2 * here - before - after
            rise = (after - before) / (2 * curvature)
            if not (curvature > 0 and abs(rise) <= reach):
                continue
            # A maximum drifts with scale, so it is fitted at the scale between the levels.
            _blend_levels(rows, place, y, x, 0.0 if search.by_laplacian else rise, search.around)
            dx, dy, value, roundness = _vertex(search.around, 1, 1)
            if roundness < search.least_roundness:
                continue
            if count < len(peaks):
                peak = peaks[count]
                peak[0], peak[1] = (x + dx) * level["step"], (top + y + dy) * level["step"]
                peak[2] = level["sigma"] * SCALE_STEP**rise
                peak[3], peak[4] = value, 0.0
                if not search.by_laplacian:
                    moved = _drift(finer, coarser, y, x, search.around) * level["step"]
                    peak[4] = min(moved / peak[2], _LARGEST_DRIFT)
            count += 1
    return count


@subroutine
def _row_maxima(rows: Array, y: int, first: int, end: int, threshold: float, columns: Array) -> int:
    """List the columns of row y that beat their 8 neighbours. Of equals, the first one wins."""
    above, row, below = rows[(y - 1) % _ROWS], rows[y % _ROWS], rows[(y + 1) % _ROWS]
    count = 0
    for x in range(first, end, LANES):
        earlier = maximum(load(above, x - 1), load(above, x))
        earlier = maximum(
            maximum(earlier, threshold), maximum(load(above, x + 1), load(row, x - 1))
        )
        later = maximum(load(row, x + 1), load(below, x - 1))
        later = maximum(later, maximum(load(below, x), load(below, x + 1)))
        value = load(row, x)
        winners = bits((value > earlier) & (value >= later))
        if winners:
            for lane in range(LANES):
                columns[count] = x + lane
                count += (winners >> lane) & (x + lane < end)
    return count


@inline
def _blend_levels(rows: Array, place: int, y: int, x: int, rise: float, around: Array) -> None:
    """The responses around (x, y), on the parabola through three levels, `rise` levels up."""
    for down in range(3):
        row = (y + down - 1) % _ROWS
        for across in range(3):
            at = row, x + across - 1
            finer, middle, coarser = rows[place - 1][at], rows[place][at], rows[place + 1][at]
            bend = coarser + finer - 2 * middle
            around[down, across] = middle + rise * (coarser - finer + rise * bend) / 2


@subroutine
def _vertex(rows: Array, y: int, x: int) -> tuple[float, float, float, float]:
    """The offset, height and roundness (4 det / tr²) of the top of the fitted quadratic."""
    slope_x, slope_y = _slopes(rows, y, x)
    dx, dy, roundness = _climb(rows, y, x, slope_x, slope_y)
    # Along a ridge the vertex is barely determined, and may lie far outside the fit.
    damping = _FARTHEST_VERTEX / max(abs(dx), abs(dy), _FARTHEST_VERTEX)
    dx, dy = dx * damping, dy * damping
    return dx, dy, rows[y % _ROWS, x] + (slope_x * dx + slope_y * dy) / 2, roundness


@inline
def _drift(finer: Array, coarser: Array, y: int, x: int, around: Array) -> float:
    """How many pixels the vertex of `around` moves for each level."""
    (finer_x, finer_y), (coarser_x, coarser_y) = _slopes(finer, y, x), _slopes(coarser, y, x)
    dx, dy, roundness = _climb(around, 1, 1, (coarser_x - finer_x) / 2, (coarser_y - finer_y) / 2)
    return math.sqrt(dx * dx + dy * dy) if roundness > 0 else math.inf


@inline
def _slopes(rows: Array, y: int, x: int) -> tuple[float, float]:
    along = rows[y % _ROWS, x + 1] - rows[y % _ROWS, x - 1]
    return along / 2, (rows[(y + 1) % _ROWS, x] - rows[(y - 1) % _ROWS, x]) / 2


@inline
def _climb(rows: Array, y: int, x: int, slope_x: float, slope_y: float) -> tuple[float, ...]:
    """Newton's step for a slope, under the curvature at (x, y), and that curvature's roundness."""
    above, row, below = rows[(y - 1) % _ROWS], rows[y % _ROWS], rows[(y + 1) % _ROWS]
    xx = (row[x + 1] - row[x]) + (row[x - 1] - row[x])
    yy = (below[x] - row[x]) + (above[x] - row[x])
    xy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
    determinant = xx * yy - xy * xy
    if not (determinant > 0 and xx < 0):
        return 0.0, 0.0, 0.0
    dx, dy = xy * slope_y - yy * slope_x, xy * slope_x - xx * slope_y
    return dx / determinant, dy / determinant, 4 * determinant / (xx + yy) ** 2


@subroutine
def _laplacian(pixels: Array, level: Array, y: int, x: int) -> float:
    """|σ²∇²L| at one pixel, up to a factor that an octave's levels share."""
    width = level["width"]
    at = level["start"] + y * width + x
    around = pixels[at - 1] + pixels[at + 1] + pixels[at - width] + pixels[at + width]
    return abs(around - 4 * pixels[at]) * level["sigma"] ** 2

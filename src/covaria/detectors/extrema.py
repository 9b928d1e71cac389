"""Subpixel maxima of a response: of one map, or over position and scale.

Responses are held a few rows at a time, so a search needs next to no memory of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, Vector, bits, load, maximum, store, trailing_zeros
from covaria.detectors.subpixel import (
    PEAK_COLUMNS,
    RESPONSE,
    RING,
    FitRules,
    X,
    Y,
    fit_maxima,
    maxima_table,
    note_maximum,
)
from covaria.imaging.scale_space import LEVELS_PER_OCTAVE, Octaves

_RUN = 6 * LANES  # pixels whose verdicts fill one word
_EDGE = 2  # A response needs a pixel on each side, and so does a maximum of it.
_PIXELS_PER_PEAK = 128  # a first guess at the room that the peaks need
# How many levels away the peak over scale may lie. A maximum moves from level to level, so
# demanding the peak at its very own pixel and level would lose many at random.
_OWN_REACH = 1.0
_LAPLACIAN_REACH = 2.0
_STRICT_LAPLACIAN_REACH = 0.5
_JOINT_REACH = 1.5  # in pixels too; as in VLFeat


class Search(NamedTuple):
    """The inputs and buffers of one search over some octaves."""

    pixels: Array
    levels: Array
    bands: Array
    source: Array  # what else the response is computed from, laid out as `pixels` is
    threshold: float
    by_laplacian: bool
    strict: bool
    rules: FitRules
    rows: Array  # (levels of an octave, rows, padded width): the latest rows of responses
    columns: Array  # the columns of one row's maxima
    table: Array  # the maxima of one row, at all levels
    peaks: Array  # the result


def octave_peaks(
    octaves: Octaves,
    scan: Callable[[Search], int],
    threshold: float,
    *,
    source: Array | None = None,
    by_laplacian: bool = False,
    strict: bool = False,
    edge_ratio: float | None = None,
) -> Array:
    """Find the maxima above a threshold.

    Args:
        octaves: The Gaussian levels.
        scan: A kernel that calls `scan_octaves` with its own response.
        threshold: The least response.
        source: What the response reads, besides the Gaussian levels themselves.
        by_laplacian: Take the scale at which the Laplacian peaks, rather than the response.
        strict: A maximum must beat all 26 neighbours, and one quadratic is fitted to them; or
            it must have the Laplacian's peak at its own level. Otherwise a parabola over scale
            need only peak nearby.
        edge_ratio: Drop a maximum that curves this many times more across than along.

    Returns:
        Rows of x, y, σ, response and drift. The drift is how far a maximum moves from one level
        to the next, in σ, up to 0.6. Where the Laplacian selects the scale, it is 0 unless the
        maximum is a ridge.
    """
    width = int(octaves.levels[0]["width"])
    most_in_a_row = (LEVELS_PER_OCTAVE - 2) * (width // 2)  # Maxima are never neighbours.
    search = Search(
        octaves.pixels,
        octaves.levels,
        octaves.bands,
        source=octaves.pixels if source is None else source,
        threshold=float(threshold),
        by_laplacian=by_laplacian,
        strict=bool(strict),
        rules=_fit_rules(by_laplacian, bool(strict), edge_ratio),
        rows=np.zeros((LEVELS_PER_OCTAVE, RING, width + _RUN + LANES), np.float32),
        columns=np.empty(width, np.int32),
        table=maxima_table(most_in_a_row),
        peaks=np.empty((len(octaves.pixels) // _PIXELS_PER_PEAK, len(PEAK_COLUMNS))),
    )
    count = scan(search)
    if count > len(search.peaks):  # Only a pattern as dense as a fine checkerboard gets here.
        search = search._replace(peaks=np.empty((count, len(PEAK_COLUMNS))))
        scan(search)
    return search.peaks[:count]


def _fit_rules(by_laplacian: bool, strict: bool, edge_ratio: float | None) -> FitRules:
    # Curvatures in the ratio r have the roundness 4 det / tr² = 4r / (1 + r)².
    roundness = 0.0 if edge_ratio is None else 4 / (edge_ratio + 2 + 1 / edge_ratio)
    if by_laplacian:
        return FitRules(_STRICT_LAPLACIAN_REACH if strict else _LAPLACIAN_REACH, roundness, False)
    return FitRules(_JOINT_REACH if strict else _OWN_REACH, roundness, jointly=strict)


def map_peaks(response: Array, threshold: float) -> tuple[Array, Array]:
    """The (n, 2) subpixel positions and the values of a map's 3 × 3 maxima above a threshold."""
    height, width = response.shape
    peaks = np.empty(((height // 2) * (width // 2), len(PEAK_COLUMNS)))
    rows = np.zeros((RING, width + _RUN + LANES), np.float32)
    response = np.require(response, np.float32, ["C", "W"])
    columns, table = np.empty(width, np.int32), maxima_table(width // 2)
    count = _scan_map(response, float(threshold), rows, columns, table, peaks)
    return peaks[:count, X : Y + 1].copy(), peaks[:count, RESPONSE].copy()


@kernel
def _scan_map(
    response: Array, threshold: float, rows: Array, columns: Array, table: Array, peaks: Array
) -> int:
    height, width = response.shape
    # One map is a scale space whose levels are all alike, with the peak over scale in the middle.
    rings, profile = (rows, rows, rows), (0.0, 1.0, 0.0)
    count = 0
    for below in range(height):
        source, target = response[below], rows[below % RING]
        for x in range(width):
            target[x] = source[x]
        y = below - 1
        if y < 1:
            continue
        found = _row_maxima(rows, y, 1, width - 1, threshold, columns)
        for index in range(found):
            note_maximum(table, index, rings, (y, columns[index]), profile, (float(y), 1.0, 1.0))
        count = fit_maxima(table, found, FitRules(_OWN_REACH, 0.0, False), peaks, count)
    return count


@kernel
def scan_source(search: Search) -> int:
    """The `scan` for a response that `source` holds ready."""
    return scan_octaves(search, _copy_row)


@inline
def _copy_row(search: Search, octave: Array, place: int, y: int, row: Array) -> None:
    start, width, _ = row_of_level(octave[place], y)
    for x in range(0, width, LANES):
        store(row, x, load(search.source, start + x))


@inline
def row_of_level(level: Any, y: int) -> tuple[int, int, float]:
    """The flat index at which a row starts, its width, and the level's σ in its own pixels."""
    return level["start"] + y * level["width"], level["width"], level["sigma"] / level["step"]


@subroutine
def scan_octaves(search: Search, respond: Callable[[Search, Array, int, int, Array], None]) -> int:
    """Fill `search.peaks` as far as it reaches, and return how many peaks there are.

    `respond(search, octave, place, y, row)` writes the response at columns 1 to width − 2 of
    row y of the level `octave[place]`, and may write a vector further.
    """
    count = 0
    skipped = 1 if search.by_laplacian else 0  # The outer levels then need no response.
    for index in range(len(search.bands)):
        octave, band = search.levels[index * LEVELS_PER_OCTAVE :], search.bands[index]
        top = band["top"]
        first = max(band["first"] - top, _EDGE)
        end = min(band["end"] - top, octave[0]["height"] - _EDGE)
        for below in range(first - 1, end + 1):
            for place in range(skipped, LEVELS_PER_OCTAVE - skipped):
                respond(search, octave, place, below, search.rows[place, below % RING])
            if below > first:
                count = _collect_peaks(search, octave, top, below - 1, count)
    return count


@subroutine
def _collect_peaks(search: Search, octave: Array, top: int, y: int, count: int) -> int:
    """Add the peaks of row y, at all inner levels, to the `count` so far. Returns the new count."""
    noted, pixels = 0, search.pixels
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
                if search.strict and not _beats_levels(profile[1], finer, coarser, y, x):
                    continue
            where = float(top + y), level["step"], level["sigma"]
            note_maximum(search.table, noted, (finer, own, coarser), (y, x), profile, where)
            noted += 1
    return fit_maxima(search.table, noted, search.rules, search.peaks, count)


@subroutine
def _row_maxima(rows: Array, y: int, first: int, end: int, threshold: float, columns: Array) -> int:
    """List the columns of row y that beat their 8 neighbours. Of equals, the first one wins."""
    above, row, below = rows[(y - 1) % RING], rows[y % RING], rows[(y + 1) % RING]
    count = 0
    for start in range(first, end, _RUN):
        winners = 0  # One word for several vectors: a branch on each would often be mispredicted.
        for shift in range(0, _RUN, LANES):
            x = start + shift
            value = load(row, x)
            earlier = maximum(_largest_of_three(above, x), maximum(load(row, x - 1), threshold))
            later = maximum(_largest_of_three(below, x), load(row, x + 1))
            winners |= bits((value > earlier) & (value >= later)) << shift
        winners &= (1 << min(end - start, _RUN)) - 1  # Drop the columns past the end.
        while winners:
            columns[count] = start + trailing_zeros(winners)
            count += 1
            winners &= winners - 1  # Clear the lowest bit.
    return count


@inline
def _largest_of_three(row: Array, x: int) -> Vector:
    return maximum(maximum(load(row, x - 1), load(row, x)), load(row, x + 1))


@inline
def _beats_levels(value: Any, finer: Array, coarser: Array, y: int, x: int) -> bool:
    """Whether a value exceeds its 18 neighbours at the two adjacent levels."""
    rivals = 0
    for row in range(y - 1, y + 2):
        rivals |= bits(load(finer[row % RING], x - 1) >= value)
        rivals |= bits(load(coarser[row % RING], x - 1) > value)
    return rivals & 0b111 == 0  # The first three lanes are the columns x − 1 to x + 1.


@inline
def _laplacian(pixels: Array, level: Any, y: int, x: int) -> np.float32:
    """|σ²∇²L| at one pixel, up to a factor that an octave's levels share."""
    width = level["width"]
    at = level["start"] + y * width + x
    around = pixels[at - 1] + pixels[at + 1] + pixels[at - width] + pixels[at + width]
    return np.float32(abs(around - 4 * pixels[at]) * level["sigma"] ** 2)

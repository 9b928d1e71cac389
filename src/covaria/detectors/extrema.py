"""Subpixel maxima of a response: of one map, or over position and scale.

Responses are held a few rows at a time, so a search needs next to no memory of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import (
    LANES,
    NARROW,
    Vector,
    aligned_zeros,
    bits,
    load,
    maximum,
    store,
    trailing_zeros,
)
from covaria.detectors.subpixel import (
    PEAK_COLUMNS,
    RESPONSE,
    FitRules,
    X,
    Y,
    fit_maxima,
    maxima_table,
    note_maximum,
)
from covaria.imaging.levels import LEVEL, Levels, rows_of
from covaria.imaging.octaves import (
    LEVELS_PER_OCTAVE,
    Octaves,
    Stream,
    advance,
    level_rows,
    longest_lead,
)
from covaria.imaging.stencils import CACHE_LINE, Rows, padded, row_start

_RUN = 48  # pixels whose verdicts fill one word
_RING = 4  # rows of responses. Three would do, but four wrap around faster.
_EDGE = 2  # A response needs a pixel on each side, and so does a maximum of it.
_FITTED_TOGETHER = 32  # maxima
_NO_LEVELS = np.empty(0, LEVEL)
_PIXELS_PER_PEAK = 24  # a first guess at the room that the peaks need
# How many levels away the peak over scale may lie. A maximum moves from level to level, so
# demanding the peak at its very own pixel and level would lose many at random.
_OWN_REACH = 1.0
_LAPLACIAN_REACH = 2.0
_STRICT_LAPLACIAN_REACH = 0.5
_JOINT_REACH = 1.5  # in pixels too; as in VLFeat


class Search(NamedTuple):
    """The inputs and buffers of one search over some tiles."""

    tiles: Array
    stream: Stream  # their Gaussian levels, and in its spare rows the latest responses
    maps: Array  # responses that are ready, if there are any
    map_levels: Array  # one `LEVEL` for each
    threshold: float
    by_laplacian: bool
    strict: bool
    rules: FitRules
    columns: Array  # the columns of one row's maxima
    table: Array  # the maxima that wait for their fit
    peaks: Array  # the result


def octave_peaks(
    octaves: Octaves,
    scan: Callable[[Search], int],
    threshold: float,
    *,
    depth: int = LEVELS_PER_OCTAVE,
    maps: Levels | None = None,
    by_laplacian: bool = False,
    strict: bool = False,
    edge_ratio: float | None = None,
) -> Array:
    """Find the maxima above a threshold.

    Args:
        octaves: The tiles to search.
        scan: A kernel that calls `scan_octaves` with its own response.
        threshold: The least response.
        depth: How many Gaussian levels of each octave the response reads.
        maps: For `scan_maps`: of each tile's four levels, the first three hold the responses.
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
    most_in_a_row = (LEVELS_PER_OCTAVE - 2) * (octaves.width // 2)  # Maxima are never neighbours.
    search = Search(
        octaves.tiles,
        octaves.stream(depth, spare_rows=LEVELS_PER_OCTAVE * _RING),
        maps=octaves.pixels if maps is None else maps.pixels,
        map_levels=_NO_LEVELS if maps is None else maps.levels,
        threshold=float(threshold),
        by_laplacian=by_laplacian,
        strict=bool(strict),
        rules=_fit_rules(by_laplacian, bool(strict), edge_ratio),
        columns=np.empty(octaves.width, np.int32),
        table=maxima_table(_FITTED_TOGETHER + most_in_a_row),
        peaks=np.empty((octaves.area // _PIXELS_PER_PEAK, len(PEAK_COLUMNS))),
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
    rows = Rows(CACHE_LINE, padded(width + _RUN), _RING - 1, width, height)
    ring = aligned_zeros((rows.start + _RING * rows.stride,), np.float32)
    response = np.require(response, np.float32, ["C", "W"])
    columns, table = np.empty(width, np.int32), maxima_table(_FITTED_TOGETHER + width // 2)
    count = _scan_map(response, float(threshold), ring, rows, columns, table, peaks)
    return peaks[:count, X : Y + 1].copy(), peaks[:count, RESPONSE].copy()


@kernel
def _scan_map(
    response: Array,
    threshold: float,
    ring: Array,
    rows: Rows,
    columns: Array,
    table: Array,
    peaks: Array,
) -> int:
    # One map is a scale space whose levels are all alike, with the peak over scale in the middle.
    profile, rules = (0.0, 1.0, 0.0), FitRules(_OWN_REACH, 0.0, False)
    count = noted = 0
    for below in range(rows.height):
        source, target = response[below], ring[row_start(rows, below) :]
        for x in range(rows.width):
            target[x] = source[x]
        y = below - 1
        if y < 1:
            continue
        own = three_rows(rows, y)
        for x in columns[: _row_maxima(ring, own, 1, rows.width - 1, threshold, columns)]:
            note_maximum(table, noted, ring, (own, own, own), x, profile, (x, y, 1.0, 1.0))
            noted += 1
        if noted >= _FITTED_TOGETHER or below == rows.height - 1:
            count, noted = fit_maxima(table, noted, rules, peaks, count), 0
    return count


@kernel
def scan_maps(search: Search) -> int:
    """The `scan` for responses that `maps` holds ready."""
    return scan_octaves(search, _copy_row)


@inline
def _copy_row(search: Search, tile: int, place: int, y: int, row: Array) -> None:
    rows = rows_of(search.map_levels[tile * (LEVELS_PER_OCTAVE - 1) + place - 1])
    start = row_start(rows, y)
    for x in range(0, rows.width, LANES):
        store(row, x, load(search.maps, start + x))


@inline
def gaussian_rows(search: Search, tile: int, place: int) -> Rows:
    """Where the latest rows of a tile's level lie in `search.stream.pixels`."""
    return level_rows(search.stream, search.tiles[tile], place)


@inline
def three_rows(rows: Rows, y: int) -> tuple[int, int, int]:
    """The flat indices at which rows y − 1, y and y + 1 start."""
    return row_start(rows, y - 1), row_start(rows, y), row_start(rows, y + 1)


@inline
def _response_rows(search: Search, place: int) -> Rows:
    stride, first = search.stream.stride, search.stream.first_spare + place * _RING
    return Rows(first * stride, stride, _RING - 1, 0, 0)


@subroutine
def scan_octaves(search: Search, respond: Callable[[Search, int, int, int, Array], None]) -> int:
    """Fill `search.peaks` as far as it reaches, and return how many peaks there are.

    `respond(search, tile, place, y, row)` writes row y of the response at one of a tile's levels,
    in whole vectors. The first and the last column may hold any finite number.
    """
    count = noted = 0
    skipped = 1 if search.by_laplacian else 0  # The outer levels then need no response.
    for index in range(len(search.tiles)):
        tile = search.tiles[index]
        first, end = max(tile["first_row"], _EDGE), min(tile["end_row"], tile["height"] - _EDGE)
        # A maximum in row y needs the response in row y + 1, and that the levels in row y + 2.
        for y in range(-2 - longest_lead(search.stream), end):
            advance(search.stream, tile, y + 2)
            if y + 1 < first - 1:
                continue
            for place in range(skipped, LEVELS_PER_OCTAVE - skipped):
                row = search.stream.pixels[row_start(_response_rows(search, place), y + 1) :]
                respond(search, index, place, y + 1, row)
            if y >= first:
                noted = _note_maxima(search, tile, y, noted)
            if noted >= _FITTED_TOGETHER or y == end - 1:
                count, noted = fit_maxima(search.table, noted, search.rules, search.peaks, count), 0
    return count


@subroutine
def _note_maxima(search: Search, tile: Any, y: int, noted: int) -> int:
    """Add the maxima of row y, at all inner levels, to those so far. Returns their new number."""
    responses, stream, columns = search.stream.pixels, search.stream, search.columns
    first, end = max(tile["first_column"], _EDGE), min(tile["end_column"], tile["width"] - _EDGE)
    apart = 0 if search.by_laplacian else 1
    for place in range(1, LEVELS_PER_OCTAVE - 1):
        finer = three_rows(_response_rows(search, place - apart), y)
        own = three_rows(_response_rows(search, place), y)
        coarser = three_rows(_response_rows(search, place + apart), y)
        step = tile["step"]
        sigma = step * stream.rings[place]["sigma"]
        for x in columns[: _row_maxima(responses, own, first, end, search.threshold, columns)]:
            if search.by_laplacian:
                profile = (
                    _laplacian(stream, tile, place - 1, y, x),
                    _laplacian(stream, tile, place, y, x),
                    _laplacian(stream, tile, place + 1, y, x),
                )
            else:
                profile = (
                    responses[np.uintp(finer[1] + x)],
                    responses[np.uintp(own[1] + x)],
                    responses[np.uintp(coarser[1] + x)],
                )
                if search.strict and not _beats_levels(profile[1], responses, finer, coarser, x):
                    continue
            where = tile["left"] + x, tile["top"] + y, step, sigma
            note_maximum(search.table, noted, responses, (finer, own, coarser), x, profile, where)
            noted += 1
    return noted


@subroutine
def _row_maxima(
    values: Array,
    rows: tuple[int, int, int],
    first: int,
    end: int,
    threshold: float,
    columns: Array,
) -> int:
    """List the middle row's columns that beat their 8 neighbours. Of equals, the first one wins."""
    above, row, below = rows
    count = 0
    if end <= first:
        return count
    for start in range(first - first % CACHE_LINE, end, _RUN):
        winners = 0  # One word for several vectors: a branch on each would often be mispredicted.
        for shift in range(0, _RUN, LANES):
            x = start + shift
            value = load(values, row + x)
            left, right = load(values, row + x - 1), load(values, row + x + 1)
            earlier = maximum(_largest_of_three(values, above + x), maximum(left, threshold))
            later = maximum(_largest_of_three(values, below + x), right)
            winners |= bits((value > earlier) & (value >= later)) << shift
        # Keep the columns from the first to the end.
        winners &= (1 << min(end - start, _RUN)) - (1 << max(first - start, 0))
        while winners:
            columns[count] = start + trailing_zeros(winners)
            count += 1
            winners &= winners - 1  # Clear the lowest bit.
    return count


@inline
def _largest_of_three(values: Array, at: int) -> Vector:
    return maximum(maximum(load(values, at - 1), load(values, at)), load(values, at + 1))


@inline
def _beats_levels(
    value: Any, responses: Array, finer: tuple[int, ...], coarser: tuple[int, ...], x: int
) -> bool:
    """Whether a value exceeds its 18 neighbours at the two adjacent levels."""
    rivals = 0
    for row in range(3):
        rivals |= bits(load(responses, finer[row] + x - 1, NARROW) >= value)
        rivals |= bits(load(responses, coarser[row] + x - 1, NARROW) > value)
    return rivals & 0b111 == 0  # The first three lanes are the columns x − 1 to x + 1.


@inline
def _laplacian(stream: Stream, tile: Any, place: int, y: int, x: int) -> np.float32:
    """|σ²∇²L| at one pixel."""
    pixels = stream.pixels
    above, row, below = three_rows(level_rows(stream, tile, place), y)
    around = pixels[row + x - 1] + pixels[row + x + 1] + pixels[above + x] + pixels[below + x]
    return np.float32(abs(around - 4 * pixels[row + x]) * stream.rings[place]["sigma"] ** 2)

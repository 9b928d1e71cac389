"""The peak rate of vector multiply-adds, from a loop that stays in registers."""

import numba
import numpy as np

from benchmarks.timing import best_times
from covaria.compiled.dot import add_dots, load_wide
from covaria.compiled.lowering import VectorType, lowers
from covaria.compiled.vector import store

STEPS = 2_000_000
CHAINS = 12  # enough to hide the latency, and few enough for sixteen registers


def as_words(sums, like):
    """The same bits as another type of vector."""
    return sums.view(like.dtype)


@lowers(as_words, lambda sums, like: like, VectorType, VectorType)
def _as_words(context, builder, signature, values):
    return builder.bitcast(values[0], values[1].type)


@numba.njit(forceinline=True, fastmath={"contract"})
def _step(three, like, word):
    # Each sum is its own next factor, so that the compiler cannot lift the product out of the loop.
    a, b, c = three
    return (
        add_dots(a, as_words(a, like), word),
        add_dots(b, as_words(b, like), word),
        add_dots(c, as_words(c, like), word),
    )


@numba.njit(fastmath={"contract"})
def _multiply(sums, words, word):
    like, lanes = load_wide(words, 0), sums.shape[1]
    a = load_wide(sums, 0), load_wide(sums, lanes), load_wide(sums, 2 * lanes)
    b = load_wide(sums, 3 * lanes), load_wide(sums, 4 * lanes), load_wide(sums, 5 * lanes)
    c = load_wide(sums, 6 * lanes), load_wide(sums, 7 * lanes), load_wide(sums, 8 * lanes)
    d = load_wide(sums, 9 * lanes), load_wide(sums, 10 * lanes), load_wide(sums, 11 * lanes)
    for _ in range(STEPS):
        a, b = _step(a, like, word), _step(b, like, word)
        c, d = _step(c, like, word), _step(d, like, word)
    for chain, vector in enumerate(a + b + c + d):
        store(sums, chain * lanes, vector)


def words_a_second(terms, words, word):
    """How many such words the processor can multiply in a second, and add to such terms."""
    sums = np.zeros((CHAINS, len(load_wide(terms, 0))), terms.dtype)
    arguments = sums, words, word
    (seconds,) = best_times(lambda: _multiply(*arguments), rounds=10)
    return STEPS * sums.size / seconds

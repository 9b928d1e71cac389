"""For each image of a collection, the others that share the most visual words with it."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from covaria.arrays import Array
from covaria.matching.neighbours import nearest_neighbours
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_tasks

_REGIONS = 1024  # the strongest of each image
_MOST_WORDS = 16_384
_REGIONS_A_WORD = 4
_SAMPLED_IMAGES = 512
_SCORES_AT_ONCE = 2**22


def similar_images(
    load: Callable[[int], Array],
    count: int,
    top: int,
    workers: Workers = 1,
    progress: Progress = silent,
) -> tuple[Array, Array]:
    """Rank images by the cosine of their tf-idf vectors. The words are sampled descriptors.

    Args:
        load: From an image's number to its (n, d) descriptors, the strongest first.
        count: How many images there are.
        top: How many to give for each.
        workers: A number of threads, or an executor.
        progress: Called as images are indexed.

    Returns:
        (count, top) numbers of images, the best first and −1 for none, and their scores.
    """
    vocabulary = _sampled_words(load, count)
    strongest = (load(image)[:_REGIONS] for image in range(count))
    found = map_tasks(partial(_words, vocabulary), strongest, workers)
    words = list(tracked(found, "Indexing images", count, progress))

    columns, lengths = np.concatenate(words), [len(own) for own in words]
    rows = np.repeat(np.arange(count), lengths)
    weights = np.log((count + 1) / np.bincount(columns)[columns])
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    vectors = csr_array((weights, (rows, columns)), shape=(count, len(vocabulary) + 1))
    inverted = vectors.T.tocsr()

    neighbours, scores = np.full((count, top), -1), np.zeros((count, top))
    step = _SCORES_AT_ONCE // count + 1
    for first in range(0, count, step):
        block = (vectors[first : first + step] @ inverted).toarray()
        np.fill_diagonal(block[:, first:], 0)
        best = np.argsort(-block, axis=1, kind="stable")[:, :top]
        place = slice(first, first + step), slice(best.shape[1])
        scores[place] = np.take_along_axis(block, best, axis=1)
        neighbours[place] = np.where(scores[place] > 0, best, -1)
    return neighbours, scores


def _sampled_words(load: Callable[[int], Array], count: int) -> Array:
    images = range(0, count, math.ceil(count / _SAMPLED_IMAGES))
    pool = np.concatenate([load(image)[:_REGIONS].copy() for image in images])
    size = min(_MOST_WORDS, len(pool) // _REGIONS_A_WORD)
    return pool[np.random.default_rng(0).choice(len(pool), size, replace=False)]


def _words(vocabulary: Array, descriptors: Array) -> Array:
    """Each counts once, so that a repeated pattern does not outweigh all else."""
    nearest = nearest_neighbours(descriptors, vocabulary).index
    return np.unique(nearest[nearest >= 0])

"""Which images of a collection look most like each other."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_tasks
from covaria.search.inverted import Bag, InvertedFile, best_first
from covaria.search.vocabulary import SAMPLES_A_WORD, Vocabulary, sample_rows, words_for

_MOST_REGIONS = 2000
_MOST_WORDS = 8192  # Overlapping views are easy to find, and every region is compared with each.
_SAMPLED_IMAGES = 500


def similar_images(
    load: Callable[[int], Array],
    count: int,
    top: int,
    workers: Workers = 1,
    progress: Progress = silent,
) -> tuple[Array, Array]:
    """Rank the other images for each of `count` images. Nothing is verified.

    Args:
        load: An image's (n, d) descriptors, strongest first. Only this thread calls it.
        count: How many images there are.
        top: How many to list for each.
        workers: A number of threads. With an executor, the work stays on this thread.
        progress: Called as images are finished.

    Returns:
        (count, top) image numbers, best first and padded with −1, and their similarities.
    """
    neighbours, scores = np.full((count, top), -1), np.zeros((count, top), np.float32)
    threads = workers if isinstance(workers, int) else 1

    def strongest(images: range) -> Iterator[Array]:
        return (load(image)[:_MOST_REGIONS] for image in images)

    sampled = range(0, count, count // _SAMPLED_IMAGES + 1)
    described = [rows for rows in strongest(sampled) if len(rows)]
    if not described:
        return neighbours, scores
    regions = sum(map(len, described))
    words = min(words_for(regions * sampled.step), _MOST_WORDS)
    sample = [sample_rows(rows, words * SAMPLES_A_WORD / regions) for rows in described]
    del described
    vocabulary = Vocabulary.learn(np.concatenate(sample), words, threads)

    found = map_tasks(partial(_bags, vocabulary), strongest(range(count)), threads)
    stored, queries = zip(*tracked(found, "Indexing images", count, progress), strict=True)
    inverted = InvertedFile.of(stored)
    rows = map_tasks(inverted.similarities, queries, threads)
    for image, similarities in enumerate(tracked(rows, "Finding similar images", count, progress)):
        similarities[image] = 0
        best = best_first(similarities, top)
        neighbours[image, : len(best)], scores[image, : len(best)] = best, similarities[best]
    return neighbours, scores


def _bags(vocabulary: Vocabulary, descriptors: Array) -> tuple[Bag, Bag]:
    """The image as it is stored, and as a query, which tries two words for each region."""
    points = vocabulary.reduce(descriptors.reshape(-1, len(vocabulary.mean)))
    words = vocabulary.nearest_words(points)
    return Bag.of(vocabulary, points, words[:, :1]), Bag.of(vocabulary, points, words)

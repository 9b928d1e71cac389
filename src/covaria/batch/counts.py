"""Association counts of a collection, cached so that they outlast changes to the collection.

The cache holds the counts between each two runs of consecutive images. A run ends with its class,
or at an image whose digest marks it, but never at a fixed position. So adding one image changes
one run, and only the pairs of about 30 images are counted again.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from covaria.arrays import Array
from covaria.matching.associations import DESCRIPTORS_PER_SIDE, association_blocks
from covaria.matching.kernels.packing import Described, comparable_arrays
from covaria.runtime.cache import Cache
from covaria.runtime.keys import settings_key
from covaria.runtime.tasks import Workers

# Storing a cell costs as much as a few pairs, so runs are seldom shorter than this. Smaller
# classes share runs, but only where there are so many classes that it matters.
_SHORT_RUN = 16
_FEW_CLASSES = 128
_LONGEST_RUN = 128


def collection_blocks(
    descriptor_arrays: Sequence[Described],
    labels: Array,
    ratio: float,
    workers: Workers = 1,
    cache: Cache | None = None,
) -> Iterator[tuple[slice, slice, Array]]:
    """Return `association_blocks` for images with ascending labels, cut into stable runs."""
    cuts = _cuts(comparable_arrays(descriptor_arrays), labels)
    return association_blocks(descriptor_arrays, ratio, workers, cache, cuts)


def _cuts(arrays: list[Array], labels: Array) -> list[int]:
    """Where each run begins, and where the last one ends."""
    sizes = np.bincount(labels)
    stands_alone = ((sizes >= _SHORT_RUN) | (len(sizes) <= _FEW_CLASSES)).tolist()
    cuts, descriptors = [0], 0
    for end, (own, following) in enumerate(pairwise(labels.tolist()), 1):
        last_image, length = arrays[end - 1], end - cuts[-1]
        descriptors += len(last_image)
        class_ends = own != following and (stands_alone[own] or stands_alone[following])
        is_full = descriptors >= DESCRIPTORS_PER_SIDE or length >= _LONGEST_RUN
        if class_ends or is_full or (length >= _SHORT_RUN and _is_marked(last_image)):
            cuts.append(end)
            descriptors = 0
    return [*cuts, len(arrays)]


def _is_marked(descriptors: Array) -> bool:
    """True for one image in `_SHORT_RUN`, by its content alone."""
    digest = settings_key(descriptors)
    return digest is not None and digest[0] % _SHORT_RUN == 0

"""Sets of descriptors, checked and put end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.compiled.dot import values_a_step
from covaria.errors import require
from covaria.features import Features, as_descriptors
from covaria.identity import EUCLIDEAN, HAMMING, DescriptorIdentity, common_identity

type Described = Features | ArrayLike

_LONGEST_BYTES = 8192  # Squared distances of longer byte vectors could overflow 32 bits.


class Packed(NamedTuple):
    """Several sets of descriptors, end to end, without their all-zero rows."""

    values: Array
    padded: Array  # the same memory, with the zeros that `squared_distance` needs after each row
    starts: Array  # where each set begins, and where the last one ends
    sets: Array  # each row's set
    rows: Array  # each row's index in its own set


def metric_of(described: Sequence[Described], metric: str | None = None) -> str:
    """Check that the descriptors' identities agree, and return how they are compared."""
    identities = [item.descriptor_identity for item in described if isinstance(item, Features)]
    declared = common_identity(identities).metric
    asked = DescriptorIdentity(metric=metric).metric
    require(
        None in (asked, declared) or asked == declared,
        f"these descriptors are compared by {declared} distance, not {asked}",
    )
    return asked or declared or EUCLIDEAN


def comparable_arrays(described: Sequence[Described], metric: str | None = None) -> list[Array]:
    """Return the descriptor arrays, checked to be of one kind and length, in one type.

    Binary descriptors get one value a bit, so their squared distance is the Hamming distance.
    """
    metric = metric_of(described, metric)
    arrays = []
    for item in described:
        values = item.descriptors if isinstance(item, Features) else item
        require(values is not None, "these features have no descriptors: call describe first")
        arrays.append(as_descriptors(values))  # type: ignore[arg-type]
    lengths = sorted({array.shape[1] for array in arrays})
    require(len(lengths) < 2, f"cannot match descriptors of different lengths: {lengths}")
    if metric == HAMMING:
        arrays = _one_value_a_bit(arrays)
    all_bytes = all(array.dtype == np.uint8 for array in arrays if len(array))
    fits = all_bytes and all(array.shape[1] <= _LONGEST_BYTES for array in arrays)
    return [array.astype(np.uint8 if fits else np.float32, copy=False) for array in arrays]


def _one_value_a_bit(arrays: list[Array]) -> list[Array]:
    if all(((array == 0) | (array == 1)).all() for array in arrays):
        return [array.astype(np.uint8) for array in arrays]
    are_bytes = all(array.dtype == np.uint8 for array in arrays if len(array))
    require(are_bytes, "the Hamming distance needs uint8 descriptors, or zeros and ones")
    return [np.unpackbits(array.astype(np.uint8, copy=False), axis=1) for array in arrays]


def pack(arrays: Sequence[Array]) -> Packed:
    """Join arrays from `comparable_arrays`."""
    given_starts = np.cumsum([0, *map(len, arrays)])
    length = arrays[0].shape[1]
    width = length + -length % values_a_step(arrays[0].itemsize)
    padded = np.zeros((given_starts[-1], width), arrays[0].dtype)
    np.concatenate(arrays, out=padded[:, :length])
    # A flat patch gives zeros. It shows nothing, so it must not match another flat patch.
    kept = np.flatnonzero(padded.any(axis=1))
    starts = np.searchsorted(kept, given_starts)
    sets = np.repeat(np.arange(len(arrays)), np.diff(starts))
    padded = padded[kept] if len(kept) < len(padded) else padded
    return Packed(padded[:, :length], padded, starts, sets, kept - given_starts[sets])

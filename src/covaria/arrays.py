"""NumPy arrays: their name in annotations, and the one way from anyone's tensors to them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.errors import CovariaError

type Array = NDArray[Any]


def to_numpy(values: Any) -> Array:
    """Any tensor or array-like as a NumPy array of the same shape, not copied if it is one.

    It takes tensors that need gradients, are sparse, quantised or on a GPU, and lists, tuples
    and object arrays of tensors. Number types that NumPy lacks, such as bfloat16, become float32.
    A masked array keeps its mask.

    Returns:
        The array. Anything that is no sequence gives one of no dimensions.

    Example:
        >>> to_numpy([np.float32(1), np.array(2.0)]).tolist()
        [1.0, 2.0]
    """
    if _is_torch_tensor(values):
        return _from_torch(values)
    if hasattr(values, "__cuda_array_interface__") and hasattr(values, "get"):
        return values.get()  # CuPy refuses an implicit copy to the host.
    if isinstance(values, list | tuple) and _holds_tensors(values):
        values = [to_numpy(value) for value in values]
    try:
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except ValueError:
        raise CovariaError("the rows of an array must all have the same length") from None
    if array.dtype == object and array.ndim and _holds_tensors(array.ravel()):
        return to_numpy(array.tolist())
    # JAX and TensorFlow use the types of ml_dtypes, on which few NumPy functions work.
    foreign = array.dtype.type.__module__.startswith("ml_dtypes")
    return array.astype(np.float32) if foreign else array


def _is_torch_tensor(value: object) -> bool:
    # Asking for the methods spares importing PyTorch.
    return hasattr(value, "detach") and hasattr(value, "is_quantized")


def _holds_tensors(values: Any) -> bool:
    """Whether the first item, at any depth, is a tensor. Long lists of labels stay fast."""
    while isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.ndim):
        if not len(values):
            return False
        values = values[0]
    return _is_torch_tensor(values) or hasattr(values, "__cuda_array_interface__")


def _from_torch(tensor: Any) -> Array:
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.numpy(force=True)

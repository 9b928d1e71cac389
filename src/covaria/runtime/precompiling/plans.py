"""Which kernels each job calls, in order, and with which types of argument.

`scripts/record_kernels.py` writes them to plans.json. A plan that is out of date only costs time.
"""

import json
import pkgutil
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from covaria.compiled.processor import LANES

FILE = Path(__file__).with_name("plans.json")
_ONE_VECTOR = "LANES"  # stands for the shape of a record's field, if the processor decides it


class Call(NamedTuple):
    """A kernel as "module:function", and its arguments' types as `as_json` gives them."""

    kernel: str
    arguments: list[Any]


def planned_calls(jobs: Container[str]) -> list[Call]:
    """Return the calls of some jobs, each once, in the order in which helpers take them.

    Jobs come as they would run, but each one backwards, since the parent begins at its front.
    """
    plans = json.loads(FILE.read_bytes())
    chosen = [plan for job, plan in plans["jobs"].items() if job in jobs]
    numbers = [number for plan in chosen for number in reversed(plan)]
    return [Call(*plans["calls"][number]) for number in dict.fromkeys(numbers)]


def as_json(kind: Any) -> Any:
    """Return a Numba type as lists, dictionaries and names."""
    if isinstance(kind, types.Array):
        return {"of": as_json(kind.dtype), "array": [kind.ndim, kind.layout, not kind.mutable]}
    if isinstance(kind, types.Record):
        return {"record": _reshaped(kind.dtype.descr, (LANES,), _ONE_VECTOR)}
    if isinstance(kind, types.BaseNamedTuple):
        name = f"{kind.instance_class.__module__}:{kind.instance_class.__qualname__}"
        return {"class": name, "fields": list(map(as_json, kind))}
    if isinstance(kind, types.BaseTuple):
        return list(map(as_json, kind))
    return None if kind == types.none else str(kind)


def _reshaped(fields: Any, old: object, new: object) -> Any:
    return [(*field[:2], new) if field[-1] == old else field for field in fields]


def as_type(value: Any) -> Any:
    """Undo `as_json`."""
    match value:
        case {"of": element, "array": [ndim, layout, readonly]}:
            return types.Array(as_type(element), ndim, layout, readonly)
        case {"record": fields}:
            fields = _reshaped(fields, _ONE_VECTOR, (LANES,))
            return numba.from_dtype(np.lib.format.descr_to_dtype(fields))
        case {"class": name, "fields": fields}:
            return types.BaseTuple.from_types(
                list(map(as_type, fields)), pkgutil.resolve_name(name)
            )
        case list():
            return types.BaseTuple.from_types(list(map(as_type, value)))
    return types.none if value is None else numba.from_dtype(np.dtype(value))

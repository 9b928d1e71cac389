"""The processor time that a method takes, whatever else runs in the process."""

import os
import threading
import time
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from covaria.arrays import Array

_ONE_AT_A_TIME = threading.Lock()
_WARM: set[bytes] = set()
_WARM_UP_SIDE = 192


def timed[T](work: Callable[[], T], *, is_ours: bool) -> tuple[T, float]:
    """Return the work's result and its CPU seconds.

    Covaria's methods stay on their thread. Any other may start threads or programs, and may not
    be safe on several threads. So those run one at a time, and the whole process is timed.
    """
    if is_ours:
        return _on_clock(time.thread_time, work)
    with _ONE_AT_A_TIME:
        return _on_clock(_process_and_children_time, work)


def warm_up_once(settings: bytes | None, work: Callable[[], object]) -> None:
    """Do the work once a process for each `settings_key`, so that no time counts compiling.

    A method without a key is a user's, which is never run on pictures that they did not give.
    """
    if settings is not None and settings not in _WARM:
        work()
        _WARM.add(settings)


@cache
def warm_up_pictures() -> tuple[Array, Array]:
    """Return two small, unrelated pictures."""
    noise = np.random.default_rng(0).normal(size=(2, _WARM_UP_SIDE, _WARM_UP_SIDE))
    blobs = gaussian_filter(noise, (0, 2, 2))
    first, second = (blobs - blobs.min()) / np.ptp(blobs)
    return first, second


def _on_clock[T](clock: Callable[[], float], work: Callable[[], T]) -> tuple[T, float]:
    start = clock()
    result = work()
    return result, clock() - start


def _process_and_children_time() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system

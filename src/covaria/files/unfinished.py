"""What a process has to undo, and what it has written, for when it must end at once.

Each writer tidies up as its block unwinds. But a thread inside compiled code cannot unwind, so
the writers also leave their steps here, for another thread to take.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_steps: dict[object, Callable[[], object]] = {}
_moving = threading.RLock()

published: deque[Path] = deque(maxlen=8)
"""The latest files and folders into which finished results were moved."""


@contextmanager
def if_abandoned(undo: Callable[[], object]) -> Iterator[None]:
    """Have `abandon` call `undo` if it comes while this block is open."""
    token = object()
    _steps[token] = undo
    try:
        yield
    finally:
        _steps.pop(token, None)


@contextmanager
def publishing(target: Path) -> Iterator[None]:
    """Move drafts into place in this block. `abandon` waits for it to finish or to unwind."""
    with _moving:
        yield
        is_draft = any(part.startswith(".covaria-") for part in target.parts)
        if not is_draft:
            published.append(target)


@contextmanager
def abandon() -> Iterator[None]:
    """Undo every open block, the latest first. While this one is open, nothing is published."""
    with _moving:
        while _steps:
            with suppress(Exception):
                _, undo = _steps.popitem()
                undo()
        yield

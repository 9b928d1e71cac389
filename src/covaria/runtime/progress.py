"""How long work reports its progress."""

from collections.abc import Callable, Iterable, Iterator

type Progress = Callable[[str, int, int], None]
"""Called with a stage's name, its finished steps and its total, on the caller's thread."""


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def tracked[T](items: Iterable[T], stage: str, total: int, progress: Progress) -> Iterator[T]:
    """Yield the items, and report each as a finished step."""
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item

"""Ends a command within a second of Ctrl-C or SIGTERM, with one line that says what was kept.

The signal raises KeyboardInterrupt in the main thread, which unwinds as usual. But Python only
raises between bytecodes, never inside a kernel or the compiler, and it drops an exception that
lands in a finaliser or in a callback from C. So a second thread learns of the signal through the
wake-up socket, repeats a dropped interrupt, and ends the process itself if the time runs out.
"""

import _thread
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

from covaria.files import unfinished

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_SECONDS_TO_UNWIND = 0.4
_SECONDS_BETWEEN_INTERRUPTS = 0.02

_cached_results = 0


def count_cached(results: int) -> None:
    """Note results that have reached the cache, for the line that a stop prints."""
    global _cached_results
    _cached_results += results


@contextmanager
def stoppable(*, owns_process: bool) -> Iterator[None]:
    """Run a command in this block. A stop exits with 128 plus the signal's number.

    Args:
        owns_process: Do not wait for other threads. Otherwise a block that unwinds in time
            raises SystemExit.
    """
    stop = _Stop()
    with stop.watching():
        try:
            yield
            if stop.number is None:
                return
        except BaseException as error:
            # Libraries turn an interrupt into errors of all kinds.
            if stop.number is None and not isinstance(error, KeyboardInterrupt):
                raise
        stop.end(at_once=owns_process)


def reinstall_handlers() -> None:
    """Take the signals back from a library, such as pycolmap, that seized them as it loaded."""
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if (handler := signal.getsignal(number)) is not None:
                signal.signal(number, handler)


class _Stop:
    def __init__(self) -> None:
        self.number: int | None = None
        self._is_unwinding = False
        self._said = False
        self._ended = threading.Event()
        self._cached_before = _cached_results
        self._report_unraisable = sys.unraisablehook
        unfinished.published.clear()

    @contextmanager
    def watching(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        # A signal that is ignored, as under nohup, or that a program handles, stays so.
        usual = signal.SIG_DFL, signal.default_int_handler
        numbers = [number for number in _SIGNALS if signal.getsignal(number) in usual]
        receiver, sender = socket.socketpair()
        sender.setblocking(False)
        watch = threading.Thread(target=self._watch, args=(receiver, numbers), daemon=True)
        with receiver, sender, ExitStack() as restore:
            with suppress(RuntimeError):  # A limit on processes may allow no further thread.
                watch.start()
                restore.callback(watch.join)
            restore.callback(sender.shutdown, socket.SHUT_WR)  # This ends the watch.
            restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, self._interrupt))
            sys.unraisablehook = self._dropped
            restore.callback(setattr, sys, "unraisablehook", self._report_unraisable)
            restore.callback(self._ended.set)
            yield

    def end(self, *, at_once: bool) -> NoReturn:
        self._is_unwinding = True
        status = 128 + (self.number or signal.SIGINT)
        with unfinished.abandon():  # which lets one thread in at a time
            with suppress(OSError, ValueError):  # After SIGHUP there is no terminal.
                if not self._said:
                    self._said = True
                    print(f"covaria: stopped. {self._kept()}", file=sys.stderr, flush=True)
            if at_once:
                os._exit(status)
        sys.exit(status)

    def _kept(self) -> str:
        written = ", ".join(dict.fromkeys(map(str, unfinished.published)))
        outputs = f"Finished: {written}." if written else "No output was changed."
        if cached := _cached_results - self._cached_before:
            results = f"{cached:,} new result{'s' * (cached > 1)}"
            return f"{outputs} The cache kept {results}; run the same command to resume."
        return f"{outputs} No new results were kept."

    def _interrupt(self, number: int, frame: object) -> None:
        self.number = self.number or number
        if not self._is_unwinding:  # A second Ctrl-C must not cut the tidying short.
            self._is_unwinding = True
            raise KeyboardInterrupt

    def _dropped(self, unraisable: Any) -> None:
        if self.number is None:
            self._report_unraisable(unraisable)
        elif isinstance(unraisable.exc_value, KeyboardInterrupt):
            self._is_unwinding = False

    def _watch(self, receiver: socket.socket, numbers: list[signal.Signals]) -> None:
        while (received := receiver.recv(1)) and received[0] not in numbers:
            pass
        if not received:  # The command has finished.
            return
        self.number = self.number or received[0]
        deadline = time.monotonic() + _SECONDS_TO_UNWIND
        while not self._ended.wait(_SECONDS_BETWEEN_INTERRUPTS):
            if time.monotonic() > deadline:
                self.end(at_once=True)
            if not self._is_unwinding:
                _thread.interrupt_main(signal.Signals(self.number))

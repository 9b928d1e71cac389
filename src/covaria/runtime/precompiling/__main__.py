"""A helper process: it fills the kernel cache for the jobs that its arguments name."""

import gc
import os
import pkgutil
import signal
import sys
import threading
from contextlib import suppress

from covaria.compiled.kernel_cache import CACHES
from covaria.runtime.precompiling.plans import as_type, planned_calls


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent never writes, and the pipe closes when it ends.
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches helpers too.
    gc.set_threshold(200_000)  # The compiler keeps most of what it makes.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for call in planned_calls(sys.argv[1:]):
        with suppress(Exception):  # The parent meets any error itself, if it matters.
            pkgutil.resolve_name(call.kernel)
            CACHES[call.kernel].fill(tuple(map(as_type, call.arguments)))
    os._exit(0)

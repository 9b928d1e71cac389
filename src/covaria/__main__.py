"""Where the command starts, as `covaria` or as `python -m covaria`."""

import atexit
import gc
from typing import NoReturn

from covaria.runtime.stopping import stoppable


def start() -> NoReturn:
    """Run the command. Ctrl-C gives its one line even while the commands are still loading."""
    # The libraries' objects live as long as the process, so searching them finds no garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with stoppable(owns_process=True):
        from covaria.cli import main
    main()


if __name__ == "__main__":
    start()

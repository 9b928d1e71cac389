"""Where the command starts, as `covaria` or as `python -m covaria`."""

from typing import NoReturn

from covaria.runtime.stopping import stoppable


def start() -> NoReturn:
    """Run the command. Ctrl-C gives its one line even while the commands are still loading."""
    with stoppable(owns_process=True):
        from covaria.cli import main
    main()


if __name__ == "__main__":
    start()

"""Other libraries, one module each. A module is imported when a part first names it."""

import pkgutil

import diskcache
import lazy_loader

from benchmarks.settings import work_folder

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__, [module.name for module in pkgutil.iter_modules(__path__)]
)


def saved(key, compute):
    """A peer's result that holds no time, computed once for each work folder."""
    with diskcache.Cache(work_folder() / "peers") as results:
        if key not in results:
            results[key] = compute()
        return results[key]

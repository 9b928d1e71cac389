"""Tasks on a Dask cluster. Covaria only connects to its scheduler, and listens on no port."""

import ctypes
import hashlib
import logging
import os
import pickle
import pkgutil
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from covaria.errors import CovariaError, require
from covaria.runtime.extras import import_extra
from covaria.runtime.limits import limit_memory
from covaria.runtime.tasks import Remote

_SECONDS_BETWEEN_COUNTS = 5
# A side of a block, or a bench image, is meant to travel in its task.
_CONFIGURATION = {"distributed.admin.large-graph-warning-threshold": "1GB"}
# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the most that glibc would choose by itself.
_MALLOC_THRESHOLDS = {-1: 2**26, -3: 2**25}


def _source_digest() -> str:
    """A digest of Covaria's code. Workers with other code could give other results."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes())
    return digest.hexdigest()


SOURCE = _source_digest()


@contextmanager
def connect(address: str, timeout: float = 10) -> Iterator[Remote]:
    """Connect to a Dask cluster, for an executor to give as `workers`.

    Needs the extra `cluster`.

    Args:
        address: The scheduler's, such as "tcp://10.0.0.1:8786".
        timeout: The seconds to wait for the scheduler's answer.

    Returns:
        A context manager for the executor. Entering it checks that the cluster has this Covaria.
    """
    # Without an address, Dask would start a cluster of its own, on open ports.
    require(isinstance(address, str) and address.strip(), "a scheduler needs an address")
    distributed = import_extra("distributed", "cluster")
    try:
        # Dask lists the packages that differ, which would bury the line about a missing Covaria.
        with warnings.catch_warnings(record=True) as mismatches:
            client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CovariaError(f"no Dask scheduler answers at {address}: {error}") from error
    try:
        with import_module("dask").config.set(_CONFIGURATION):
            _require_this_covaria(client)
            for mismatch in mismatches:
                warnings.warn(mismatch.message, stacklevel=3)
            cluster = _Cluster(client)
            if not cluster.threads:
                logging.getLogger("covaria").warning("Waiting for a worker to join %s.", address)
            yield cluster
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("covaria"):
            raise
        raise CovariaError(_fault("a worker that joined later", error)) from error
    except distributed.KilledWorker as error:
        cause = "one task has killed several workers; they may need more memory"
        raise CovariaError(cause) from error
    except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError):
        raise CovariaError(f"the scheduler at {address} has stopped, or ended the work") from None
    finally:
        client.close()


def _require_this_covaria(client: Any) -> None:
    """Ask every process with a function of the standard library, which each can unpickle."""
    question = pkgutil.resolve_name, f"{__name__}:SOURCE"
    answers = {
        f"the worker at {address}": answer
        for address, answer in client.run(*question, on_error="return").items()
        if not isinstance(answer, OSError)  # It has just left.
    }
    try:
        client.run_on_scheduler(*question)  # It computes nothing, so any version will do.
    except (ImportError, AttributeError) as error:
        answers["the scheduler"] = error
    for process, answer in answers.items():
        require(answer == SOURCE, _fault(process, answer))


def _fault(process: str, answer: object) -> str:
    if isinstance(answer, ImportError) and answer.name == "covaria":
        return f"{process} lacks Covaria; install this version on every machine of the cluster"
    if isinstance(answer, ImportError) and not str(answer.name).startswith("covaria"):
        return f"{process} cannot import Covaria: {answer}"
    return f"{process} runs another version of Covaria; install this one there"


class _Cluster(Remote):
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._threads, self._counted = 0, -float("inf")

    @property
    def threads(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def share(self, value: object) -> Any:
        # A task, where scattered data would be lost with its worker.
        return self._client.submit(pickle.loads, _pickled(value), pure=False)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        handle = import_module("distributed").Future
        items = arguments[0] if arguments and type(arguments[0]) is tuple else ()
        shared = {at: item for at, item in enumerate(items) if isinstance(item, handle)}
        if shared:
            rest = tuple(None if at in shared else item for at, item in enumerate(items))
            arguments = (rest, *arguments[1:])

        # Dask cannot report a task that it fails to unpickle. A nested function travels as code,
        # so a worker without Covaria gets as far as the import, and raises there.
        def covaria_task(*given: object) -> object:
            return pkgutil.resolve_name(f"{__name__}:_run")(*given)

        call = _pickled((function, arguments, named))
        return self._executor.submit(covaria_task, SOURCE, call, shared)


def _pickled(value: object) -> bytes:
    try:
        return import_module("cloudpickle").dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise CovariaError(f"a method cannot be sent to the workers: {error}") from error


@cache
def _keep_freed_memory() -> None:
    """Under Dask's default, glibc maps every array anew, and an image takes twice as long."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536" and platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(option, size)


def _run(source: str, call: bytes, shared: dict[int, object]) -> object:
    require(source == SOURCE, _fault("a worker", source))
    _keep_freed_memory()
    with suppress(AttributeError):  # Dask does not document where a worker keeps its limit.
        limit_memory(import_module("distributed").get_worker().memory_manager.memory_limit)
    function, arguments, named = pickle.loads(call)
    if shared:
        task = tuple(shared.get(at, item) for at, item in enumerate(arguments[0]))
        arguments = (task, *arguments[1:])
    return function(*arguments, **named)

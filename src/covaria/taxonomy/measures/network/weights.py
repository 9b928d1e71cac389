"""The default model's files: from the Hugging Face cache, or else downloaded into it."""

import hashlib
import logging
import threading
from concurrent.futures import Future
from pathlib import Path

from covaria.errors import CovariaError, require
from covaria.runtime.cache import Cache
from covaria.taxonomy.measures.network.base import first_line

DEFAULT_MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
CONFIG_FILE = "config.json"
PROCESSOR_FILE = "preprocessor_config.json"
WEIGHTS_FILE = "model.safetensors"

_WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_FILES = (CONFIG_FILE, PROCESSOR_FILE, WEIGHTS_FILE)
_SECONDS_TO_ANSWER = 6


def default_folder() -> Path:
    """The folder with the default model's pinned revision. Only the first call downloads."""
    folder = cached_folder() or _download()
    require(
        file_digest(folder / WEIGHTS_FILE) == _WEIGHTS_SHA256,
        f"the weights of {DEFAULT_MODEL} are damaged; delete {(folder / WEIGHTS_FILE).resolve()}",
    )
    return folder


def cached_folder() -> Path | None:
    """The default model's folder if all its files are on this machine. Uses no network."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(DEFAULT_MODEL, name, revision=REVISION) for name in _FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def converted_graphs() -> Cache:
    """Where the default model is kept at 8 bits: the hub client's folder for derived files."""
    from huggingface_hub import constants

    return Cache(Path(constants.HF_ASSETS_CACHE) / "covaria")


def file_digest(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        _require_an_answer()
        logging.getLogger("covaria").warning(f"Downloading {DEFAULT_MODEL} (88 MB), this once.")
        paths = [hf_hub_download(DEFAULT_MODEL, name, revision=REVISION) for name in _FILES]
    # The errors are those of the HTTP library inside, which differs between the client's versions.
    except Exception as error:
        raise CovariaError(
            f"the weights of {DEFAULT_MODEL} are not on this machine, and cannot be fetched "
            f"({_cause(error)}); --model FOLDER takes a copy of them"
        ) from error
    return Path(paths[0]).parent


def _require_an_answer() -> None:
    """Ask the hub once. A download would retry for minutes where there is no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(DEFAULT_MODEL, CONFIG_FILE, revision=REVISION)
            answer.set_result(get_hf_file_metadata(url, timeout=2 * _SECONDS_TO_ANSWER))
        except Exception as error:
            answer.set_exception(error)

    # On a thread, because no timeout covers looking up a name or trying each of its addresses.
    threading.Thread(target=ask, daemon=True).start()
    answer.result(_SECONDS_TO_ANSWER)


def _cause(error: BaseException) -> str:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    if isinstance(error, TimeoutError):
        return "the Hugging Face hub does not answer"
    inner = error.__cause__ or error.__context__  # The innermost says it most plainly.
    return _cause(inner) if inner else first_line(error)

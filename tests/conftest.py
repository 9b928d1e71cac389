import os
import signal
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from covaria.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The tests keep the cores busy themselves.
os.environ["COVARIA_COMPILE_HELPERS"] = "0"

# A shell's background job ignores Ctrl-C, and so would every command that a test starts from it.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _never_the_users_cache(tmp_path_factory):
    """For the fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVARIA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("COVARIA_CACHE", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def users_hub_cache(tmp_path_factory):
    """Hide the Hugging Face hub and its cache, so the default measure falls back everywhere."""
    from huggingface_hub import constants

    users, empty = constants.HF_HUB_CACHE, str(tmp_path_factory.mktemp("hub"))
    with pytest.MonkeyPatch.context() as patch:
        hidden = {"HF_HUB_CACHE": empty, "HF_ASSETS_CACHE": empty, "HF_HUB_OFFLINE": True}
        for name, value in hidden.items():
            patch.setattr(constants, name, value)
            patch.setenv(name, str(value))
        yield users


@pytest.fixture
def weights(users_hub_cache, monkeypatch):
    """The default model's folder. For one test, the learned measure is the default again."""
    from covaria.taxonomy.measures import learned
    from covaria.taxonomy.measures.network.weights import cached_folder

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", users_hub_cache)
    monkeypatch.setenv("HF_HUB_CACHE", users_hub_cache)
    yield cached_folder() or pytest.skip("the default model's weights are not on this machine")
    learned._load.cache_clear()


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """The default cache of one test. It does not exist yet."""
    folder = tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex
    monkeypatch.setenv("COVARIA_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The folder of real images and region files."""
    if not os.environ.get("COVARIA_DATA"):
        pytest.skip("COVARIA_DATA is not set")
    return Path(os.environ["COVARIA_DATA"])


@pytest.fixture
def command(capsys):
    """Run the covaria command in this process. Gives `.status`, `.out` and `.err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run

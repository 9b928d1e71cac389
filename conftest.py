"""The examples in docstrings run in an empty folder, with a cache of their own."""

import pytest


@pytest.fixture(autouse=True)
def _examples_leave_nothing(request, tmp_path_factory, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
        monkeypatch.setenv("COVARIA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real images and region files."""
    if not os.environ.get("COVARIA_DATA"):
        pytest.skip("COVARIA_DATA is not set")
    return Path(os.environ["COVARIA_DATA"])

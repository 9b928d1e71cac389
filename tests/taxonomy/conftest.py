import shutil

import pytest

from covaria.taxonomy.demo import write_demo_collection


@pytest.fixture(scope="session")
def nested(tmp_path_factory):
    """The demo's 17 classes in category folders, with four views each. Do not change it."""
    folder = tmp_path_factory.mktemp("nested")
    write_demo_collection(folder, views=4)
    return folder


@pytest.fixture
def folder(nested, tmp_path):
    """Four classes of four images, to change at will."""
    for part in ("coffee/cup", "coffee/spoon", "photographer/camera", "texture/gravel"):
        shutil.copytree(nested / part, tmp_path / "images" / part.split("/")[1])
    return tmp_path / "images"

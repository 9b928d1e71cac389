import numpy as np
import pytest
from pictures import texture
from PIL import Image


@pytest.fixture
def classes(tmp_path):
    """Three classes of four small images. The images of a class are crops of one texture."""
    for seed, name in enumerate(("ant", "cow", "eel")):
        whole = (texture(130, 160, seed) * 255).astype(np.uint8)
        (tmp_path / "classes" / name).mkdir(parents=True)
        for view in range(4):
            crop = whole[10 * view :, 12 * view :][:96, :120]
            Image.fromarray(crop).save(tmp_path / "classes" / name / f"{view}.png")
    return tmp_path / "classes"

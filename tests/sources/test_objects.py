from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labelled_sets import content, expected, pixels, png, reasons, two_splits, write
from PIL import Image

from covaria import CovariaError, class_similarity
from covaria.taxonomy import Collection, descriptor_study, read_collection

NAMES = two_splits()[:6]
LABELS = [name.split("/")[1] for name in NAMES]
IMAGES = np.array(list(map(pixels, NAMES)))
NUMBERS = [0, 0, 0, 1, 1, 1]
WANTED = [("", *row[1:]) for row in expected(NAMES)]
PETS = {"names": ["cat", "dog"]}


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((IMAGES, LABELS), {}),
        ((IMAGES.transpose(0, 3, 1, 2), np.array(NUMBERS)), PETS),
        ((list(IMAGES), np.eye(2)[NUMBERS]), PETS),
        (((IMAGES, np.array(NUMBERS)[:, None]),), PETS),
        ((list(map(png, NAMES)), pd.Series(LABELS, index=range(6, 0, -1))), {}),
        ((list(zip(map(Image.fromarray, IMAGES), LABELS, strict=True)),), {}),
        (([{"image": image, "label": n} for image, n in zip(IMAGES, NUMBERS, strict=True)],), PETS),
        ((pd.DataFrame({"image": list(IMAGES), "label": LABELS}),), {}),
        ((pd.DataFrame({"image": list(map(png, NAMES)), "kind": LABELS, "x": 1}), "kind"), {}),
    ],
)
def test_images_in_memory(arguments, options):
    assert content(*arguments, **options) == WANTED


def test_paths_in_memory_start_at_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, " ".join(NAMES)))
    assert content(NAMES, LABELS) == content(list(zip(NAMES, LABELS, strict=True))) == WANTED
    frame = pd.DataFrame({"path": list(map(Path, NAMES)), "label": pd.Categorical(LABELS)})
    assert content(frame) == expected(NAMES)


def test_arrays_give_the_matrix_of_their_files(tmp_path):
    files = class_similarity(write(tmp_path, " ".join(NAMES)), "pooled")
    assert np.array_equal(class_similarity(IMAGES, "pooled", labels=LABELS).means, files.means)


def test_a_study_takes_them_too():
    images = [pixels(name, (96, 96)) for name in NAMES]
    study = descriptor_study(images, descriptors=["sift"], labels=LABELS, per_class=2)
    assert study.first.collection.sizes.tolist() == [2, 2]


def test_a_collection_can_be_made_of_paths_and_labels(tmp_path):
    paths = tuple(write(tmp_path, " ".join(NAMES)) / name for name in NAMES)
    own = Collection(tmp_path, ("cat", "dog"), np.array(NUMBERS), paths)
    assert class_similarity(own, "pooled").collection.source_classes == ("cat", "dog")
    assert content(own) == WANTED


def test_an_item_that_cannot_be_read_is_skipped():
    class Pairs:
        classes = ("dog", "cat")

        def __len__(self):
            return 7

        def __getitem__(self, row):
            if row == 6:
                raise OSError("image file is truncated")
            return IMAGES[row], 1 - NUMBERS[row]

    collection = read_collection(Pairs())
    assert collection.classes == Pairs.classes
    assert reasons(collection) == {"item 6": "image file is truncated"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGES,), "give the labels apart"),
        ((IMAGES, [0, 1]), "6 images need as many labels"),
        ((IMAGES, np.ones((6, 2))), "one label, not several"),
        ((np.zeros((6, 8)), NUMBERS), "use embedding_similarity"),
        ((iter([]),), "make a list of it"),
        (([],), "is empty"),
        ((["a.jpg", "b.jpg"],), "needs their labels"),
        (({"cat": [], "dog": []},), "a source for each split"),
    ],
)
def test_an_object_without_labelled_images_is_refused(arguments, message):
    with pytest.raises(CovariaError, match=message):
        read_collection(*arguments)


def test_pytorchs_data_sets():
    torch = pytest.importorskip("torch")
    tensors = torch.tensor(IMAGES).permute(0, 3, 1, 2), torch.tensor(NUMBERS)
    dataset = torch.utils.data.TensorDataset(*tensors)
    assert content(dataset, **PETS) == content(*tensors, **PETS) == WANTED
    with pytest.raises(CovariaError, match=r"give its \.dataset"):
        read_collection(torch.utils.data.DataLoader(dataset))


def test_torchvisions_data_sets(tmp_path):
    torchvision = pytest.importorskip("torchvision")
    from torch.utils.data import Subset

    folder = write(tmp_path, " ".join(NAMES)) / "train"
    plain = torchvision.datasets.ImageFolder(folder)
    tensors = torchvision.datasets.ImageFolder(folder, torchvision.transforms.ToTensor())
    assert (
        content(plain) == content(tensors) == content(Subset(tensors, range(5, -1, -1))) == WANTED
    )
    assert (
        read_collection(plain).paths
        == read_collection(tensors).paths
        == read_collection(folder).paths
    )
    swapped = torchvision.datasets.ImageFolder(folder, target_transform=lambda label: 1 - label)
    assert content(swapped, names=["dog", "cat"]) == WANTED
    assert len(read_collection(torchvision.datasets.FakeData(12, (3, 8, 8), 2)).paths) == 12

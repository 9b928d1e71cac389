import json

import numpy as np
import pandas as pd
import pytest

from covaria import CovariaError, embedding_similarity
from covaria.taxonomy import read_embeddings

LABELS = np.repeat(np.arange(4), 6)
VECTORS = np.random.default_rng(0).normal(size=(24, 5)) + 3 * np.eye(5)[LABELS]


def test_embeddings_from_an_archive_and_from_a_table(command, tmp_path):
    vectors, labels = np.random.default_rng(0).normal(size=(9, 4)), ["007", "NA", "x"] * 3
    np.savez(tmp_path / "e.npz", vectors=vectors, labels=labels)
    rows = [";".join([str(n), labels[n], *map(str, row)]) for n, row in enumerate(vectors.tolist())]
    (tmp_path / "e.csv").write_text("\n".join(["id;Label;a;b;c;d", *rows]).replace(".", ","))
    expected = embedding_similarity(vectors, labels)
    assert np.array_equal(
        embedding_similarity(*read_embeddings(tmp_path / "e.csv")).matrix, expected.matrix
    )
    assert command("taxonomy", "--embeddings", tmp_path / "e.npz", "--out", tmp_path).status == 0
    figures = json.loads((tmp_path / "summary.json").read_bytes())
    assert figures["objects"]["intra"] == expected.objects.intra
    assert list(figures["classes"]) == ["007", "NA", "x"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"vectors": np.eye(4)}, "needs the arrays"),
        ({"vectors": np.eye(4), "labels": [0, 1]}, "as many labels"),
        ({"vectors": np.eye(4), "labels": [0, 0, 0, 1]}, "fewer than two images: '1'"),
        ({"vectors": np.full((4, 2), np.nan), "labels": [0, 0, 1, 1]}, "NaN"),
        ({"vectors": np.eye(4), "labels": np.array(list("aabb"), object)}, "astype"),
    ],
)
def test_faulty_embeddings_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "e.npz", **arrays)
    with pytest.raises(CovariaError, match=cause):
        embedding_similarity(*read_embeddings(tmp_path / "e.npz"))


def test_a_table_of_embeddings_may_hold_other_columns_and_spellings(tmp_path, caplog):
    labels = ["caf\u00e9", "cafe\u0301", "Tea", "Tea", "tea", "tea"]
    rows = [f"{row},train,{label},{row // 2},{row + 1},0.5" for row, label in enumerate(labels)]
    (tmp_path / "e.csv").write_text("\n".join([",split,label,label_id,x,y", *rows]), "utf-8")
    own = read_embeddings(tmp_path / "e.csv")
    assert own.vectors.tolist() == [[row + 1, 0.5] for row in range(6)]
    assert embedding_similarity(*own).classes == ("Tea", "caf\u00e9", "tea")
    assert "Taken as different classes: 'Tea', 'tea'" in caplog.text


def test_the_dimensions_are_the_numbered_run(tmp_path, caplog):
    sizes = {"width": 640, "height": 480, "x1": 0, "y1": 0, "x2": 9, "y2": 9}
    frame = pd.DataFrame(VECTORS).add_prefix("e").assign(label=LABELS, **sizes)
    frame.to_csv(tmp_path / "e.csv")
    pd.DataFrame({"embedding": list(VECTORS), "label": LABELS}).to_parquet(tmp_path / "e.parquet")
    for name in "e.csv", "e.parquet":
        assert read_embeddings(tmp_path / name).vectors == pytest.approx(VECTORS)
    assert "'width', 'height'" in caplog.text

    frame.assign(f0=1, f1=2).to_csv(tmp_path / "two.csv")
    frame.drop(columns=["e1", "e2", "e3", "e4"]).to_csv(tmp_path / "none.csv")
    for name, candidates in ("two.csv", "'e0', 'f0'"), ("none.csv", "'e0', 'width'"):
        with pytest.raises(CovariaError, match=f"{candidates}.*--dimensions"):
            read_embeddings(tmp_path / name)
    assert read_embeddings(tmp_path / "two.csv", dimensions=["e*"]).vectors.shape == (24, 5)


def test_the_training_split_shapes_the_similarity(tmp_path):
    trained = np.arange(24) % 2 == 0
    splits = np.where(trained, "train", "test")
    np.savez(tmp_path / "e.npz", vectors=VECTORS, labels=LABELS, split=splits)
    expected = embedding_similarity(VECTORS[trained], LABELS[trained]).matrix
    assert embedding_similarity(tmp_path / "e.npz").matrix == pytest.approx(expected)
    assert len(read_embeddings(tmp_path / "e.npz").labels) == 12
    assert len(embedding_similarity(tmp_path / "e.npz", split="all").collection.paths) == 24


@pytest.mark.parametrize("scale", [1e-200, 1e-25, 1e25, 1e200])
def test_the_scale_of_vectors_does_not_matter(scale):
    expected = embedding_similarity(VECTORS, LABELS).matrix
    assert embedding_similarity(VECTORS * scale, LABELS).matrix == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "", "nan"])
def test_a_vector_without_a_label_is_skipped_and_listed(missing):
    similarity = embedding_similarity(VECTORS, [missing, *LABELS[1:].astype(float)])
    assert similarity.classes == ("0", "1", "2", "3")
    assert [case.path.name for case in similarity.collection.skipped] == ["row 1"]


def test_tensors_are_embeddings():
    torch = pytest.importorskip("torch")
    vectors = torch.tensor(VECTORS).bfloat16().requires_grad_()
    similarity = embedding_similarity(vectors, list(torch.tensor(LABELS)))
    assert similarity.matrix == pytest.approx(
        embedding_similarity(VECTORS, LABELS).matrix, abs=0.01
    )


def test_saved_vectors_keep_a_path_that_is_not_utf8(tmp_path):
    paths = [tmp_path / f"caf\udce9{number}.png" for number in range(4)]
    vectors = np.random.default_rng(0).random((4, 3))
    embedding_similarity(vectors, list("aabb"), paths).save_embeddings(tmp_path / "saved.npz")
    assert read_embeddings(tmp_path / "saved.npz").paths == list(map(str, paths))

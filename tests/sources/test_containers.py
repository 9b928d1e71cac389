import gzip
import io
import json
import pickle
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from labelled_sets import content, expected, pixels, png, reasons, sizes, two_splits, write

from covaria import CovariaError, class_similarity
from covaria.batch.examples import map_examples
from covaria.files.record import RECORD_NAME
from covaria.imaging.reading import read_rgb
from covaria.taxonomy import Pooled, read_collection

NAMES = two_splits()
FILES = {name: png(name) for name in NAMES}
CLASSES = ["dog", "cat"]


def archive(path, files):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, data in files.items():
                file.writestr(name, data)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:].replace("tar", "").replace("tgz", "gz")) as file:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                entry.type, entry.linkname = data
                data = b""
            entry.size = len(data)
            file.addfile(entry, io.BytesIO(data))
    return path


def of_split(split):
    return [name for name in NAMES if name.startswith(split)]


def number(name):
    return CLASSES.index(name.split("/")[1])


@pytest.mark.parametrize("suffix", ["zip", "tar", "tar.gz", "tgz", "tar.bz2", "tar.xz"])
def test_an_archive_is_read_as_its_folder_is(tmp_path, suffix):
    litter = {"__MACOSX/pets/train/cat/._0.png": b"", "pets/.DS_Store": b""}
    files = {f"./pets/{name}": FILES[name] for name in reversed(NAMES)}
    path = archive(tmp_path / f"pets.{suffix}", files | litter)
    assert content(path) == expected(NAMES)
    collection = read_collection(path)
    assert collection.shown(collection.paths[0]) == "pets/train/cat/0.png"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "place",
    [
        lambda split, label, name: (f"{split}.zip", f"{label}/{name}"),
        lambda split, label, name: (f"{split}.zip", f"{split}/{label}/{name}"),
        lambda split, label, name: (f"{split}/{label}.tar", name),
        lambda split, label, name: (f"{split}/part-{name[0]}.tar", f"{label}/{name}"),
    ],
)
def test_a_folder_of_archives_is_one_set(tmp_path, place):
    archives = {}
    for name in NAMES:
        path, member = place(*name.split("/"))
        archives.setdefault(path, {})[member] = FILES[name]
    for path, files in archives.items():
        archive(tmp_path / path, files)
    assert content(tmp_path) == expected(NAMES)


def test_no_path_leads_out_of_an_archive(tmp_path):
    outside = write(tmp_path, "secret.png") / "secret.png"
    odd = {
        "../secret.png": png(0),
        "train/cat/../../../up.png": png(0),
        "train/cat/link.png": (tarfile.SYMTYPE, str(outside)),
        "train/cat/relative.png": (tarfile.SYMTYPE, "../../../secret.png"),
        "train/cat/hard.png": (tarfile.LNKTYPE, "../secret.png"),
        "train/dog/inner.png": (tarfile.SYMTYPE, "../cat/0.png"),
    }
    path = archive(tmp_path / "pets.tar", FILES | odd)
    collection = class_similarity(path, "pooled").collection
    assert sizes(collection) == {"cat": 3, "dog": 4}
    assert len(collection.skipped) == 5
    for example in collection.everything:
        assert example.path.is_relative_to(path)
        assert ".." not in example.path.parts

    rows = [f"{name},{name.split('/')[1]}" for name in [*NAMES, "../cat/../secret.png"]]
    rows += ["../secret.png,cat", f"{outside},cat"]
    flat = {name.replace("/", "-"): data for name, data in FILES.items()}
    text = "\n".join(["path,label", *(row.replace("/", "-", 2) for row in rows[:-3]), *rows[-2:]])
    collection = read_collection(archive(tmp_path / "flat.zip", flat | {"t.csv": text}))
    assert len(collection.skipped) == 2
    for position in collection.reasons:
        with pytest.raises(CovariaError, match="No such file"):
            collection.everything[position].image()


def test_a_compressed_tar_is_never_read_backwards(tmp_path, monkeypatch):
    names = [f"{label}/{n:02}.png" for n in reversed(range(12)) for label in CLASSES]
    path = archive(tmp_path / "a.tgz", {name: png(name, (90, 90)) for name in names})
    collection, rewinds = read_collection(path), []
    rewind = gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(1) or rewind(self))
    found = dict(map_examples(read_rgb, list, collection.examples, workers=2))
    assert not rewinds
    assert np.array_equal(found[0], read_rgb(pixels("cat/00.png", (90, 90))))


@pytest.mark.parametrize("suffix", ["zip", "tar.gz", "parquet", "npz"])
def test_a_damaged_container_gets_one_line(tmp_path, suffix):
    whole = archive(tmp_path / ("a.tgz" if "tar" in suffix else "a.zip"), FILES).read_bytes()
    write(tmp_path, {f"cut.{suffix}": whole[: len(whole) // 2]})
    with pytest.raises(CovariaError, match=rf"cannot read .*cut\.{suffix}: it is damaged[^\n]*$"):
        read_collection(tmp_path / f"cut.{suffix}")


def test_a_damaged_header_does_not_end_a_tar_in_silence(tmp_path):
    path = archive(tmp_path / "a.tar", FILES)
    path.write_bytes(path.read_bytes().replace(b"test/cat/0.png", b"test/cat/1.png"))
    with pytest.raises(CovariaError, match="goes on after its last readable member"):
        read_collection(path)


def test_a_raw_file_in_an_archive_is_not_read_as_its_thumbnail(tmp_path):
    path = archive(tmp_path / "a.zip", FILES | {"train/cat/3.NEF": png(0)})
    assert "raw" in reasons(class_similarity(path, "pooled").collection)["train/cat/3.NEF"]


def test_slow_listing_reports_progress(tmp_path, monkeypatch):
    files = {f"{n}.{field}": b"%d" % (n % 2) for n in range(4) for field in ("png", "cls")}
    path, seen = archive(tmp_path / "a.tar", files), []
    monkeypatch.setattr("covaria.sources.opening._QUIET_SECONDS", -1)
    read_collection(path, progress=lambda *step: seen.append(step))
    assert seen[-1] == ("Reading labels", 4, 4)


def test_a_damaged_member_is_skipped(tmp_path):
    path = archive(tmp_path / "a.zip", FILES)
    data = bytearray(path.read_bytes())
    data[100] ^= 0xFF
    path.write_bytes(data)
    assert list(reasons(class_similarity(path, "pooled").collection)) == ["train/cat/0.png"]


def test_an_archive_that_changes_is_not_misread(tmp_path):
    collection = read_collection(archive(tmp_path / "a.tar", FILES))
    archive(tmp_path / "a.tar", {"other.png": png(0, (200, 200))} | FILES)
    with pytest.raises(CovariaError, match="has changed"):
        collection.examples[0].image()


@pytest.mark.parametrize("field", ["cls", "json"])
def test_webdataset_shards(tmp_path, field):
    webdataset = pytest.importorskip("webdataset")
    for split in "train", "test":
        pattern = str(tmp_path / f"pets-{split}-%03d.tar")
        with webdataset.ShardWriter(pattern, maxcount=4, verbose=0) as shards:
            for key, name in enumerate(of_split(split)):
                label = number(name) if field == "cls" else {"label": number(name)}
                shards.write(
                    {"__key__": f"{key % 4}", "png": FILES[name], "mask.png": png(0), field: label}
                )
    assert content(tmp_path, names=CLASSES) == expected(NAMES)
    for pattern in "pets-train-{000..001}.tar", "pets-train-*.tar":
        assert content(tmp_path / pattern, names=CLASSES) == expected(of_split("train"))


def test_hugging_faces_parquet_and_data_sets(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=CLASSES))
    splits = datasets.DatasetDict()
    for split in "train", "test":
        columns = {
            "image": [{"bytes": FILES[name], "path": None} for name in of_split(split)],
            "label": list(map(number, of_split(split))),
        }
        splits[split] = datasets.Dataset.from_dict(columns, features)
        splits[split].to_parquet(tmp_path / f"data/{split}-00000-of-00001.parquet", batch_size=4)
    assert content(tmp_path) == content(splits) == expected(NAMES)
    shuffled = splits["train"].shuffle(seed=0).with_format("numpy")
    assert content({"train": shuffled}) == expected(of_split("train"))
    for source in tmp_path, splits, splits["train"]:
        assert read_collection(source).classes == tuple(CLASSES)


def test_parquet_rows_are_found_in_any_order(tmp_path):
    frame = pd.DataFrame({"img": [b"%d" % row for row in range(200)], "label": [0, 1] * 100})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=90)
    everything = read_collection(tmp_path / "a.parquet").everything
    for row in np.random.default_rng(0).permutation(200):
        assert everything[row].image() == b"%d" % row


def test_a_test_split_of_minus_ones_has_no_labels(tmp_path):
    from pyarrow import parquet, table

    notes = {"info": {"features": {"label": {"_type": "ClassLabel", "names": CLASSES}}}}
    for split, labels in {"train": [0, 0, 1, 1], "test": [-1] * 4}.items():
        images = [{"bytes": png(row), "path": f"{row}.png"} for row in range(4)]
        rows = table(
            {"image": images, "label": labels}, metadata={"huggingface": json.dumps(notes)}
        )
        parquet.write_table(rows, tmp_path / f"{split}.parquet")
    collection = read_collection(tmp_path, split="all")
    assert sizes(collection) == {"dog": 2, "cat": 2}
    assert reasons(collection)["test.parquet/0.png"] == "it has no label"


@pytest.mark.parametrize(
    ("images", "labels", "arrange", "save"),
    [
        ("x_{}", "y_{}", np.asarray, np.savez),
        ("{}_images", "{}_labels", lambda x: np.moveaxis(x, 3, 1).copy(), np.savez_compressed),
        ("{}_data", "{}_target", np.asfortranarray, np.savez),
    ],
)
def test_npz_arrays(tmp_path, images, labels, arrange, save):
    arrays = {"classes": CLASSES}
    for split in "train", "test":
        arrays[images.format(split)] = arrange(np.array(list(map(pixels, of_split(split)))))
        arrays[labels.format(split)] = [[number(name)] for name in of_split(split)]
    save(tmp_path / "a.npz", **arrays)
    assert content(tmp_path / "a.npz") == expected(NAMES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.zeros((4, 8, 8))}, "needs an array 'labels'"),
        ({"images": np.zeros((4, 8, 8)), "labels": np.array([None] * 4)}, "Python objects"),
        ({"vectors": np.zeros((4, 8)), "labels": [0, 0, 1, 1]}, "--embeddings"),
    ],
)
def test_an_npz_without_labelled_images_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(CovariaError, match=message):
        read_collection(tmp_path / "a.npz")


class OtherMachine(ThreadPoolExecutor):
    """Runs what it can unpickle."""

    def submit(self, function, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        return super().submit(function, *arguments)


def test_every_source_shares_the_cache_and_travels_to_workers(tmp_path, monkeypatch):
    options = {"cache": tmp_path / "cache"}
    with OtherMachine(1) as workers:
        first = class_similarity(
            archive(tmp_path / "a.tgz", FILES), "pooled", workers=workers, **options
        )
    monkeypatch.setattr("covaria.taxonomy.measures.pooled.dense_descriptors", None)
    again = class_similarity(archive(tmp_path / "b.zip", FILES), Pooled(), **options)
    assert np.array_equal(again.matrix, first.matrix)


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_results_in_an_archive_are_no_class(tmp_path, suffix):
    files = {name.removeprefix("train/"): FILES[name] for name in of_split("train")}
    results = dict.fromkeys(["matches.png", "warped.png"], png("drawn"))
    record = json.dumps({"version": 1, "files": {name: {} for name in results}}).encode()
    results = {f"pair/{name}": data for name, data in {**results, RECORD_NAME: record}.items()}
    files[f"cat/{RECORD_NAME}"] = b'{"files": [[1, 2]]}'  # A damaged record names nothing.
    collection = read_collection(archive(tmp_path / f"set.{suffix}", files | results))
    assert collection.source_classes == ("cat", "dog")

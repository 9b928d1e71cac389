"""Download the public data sets that the papers use."""

import hashlib
import math
import tarfile
from dataclasses import dataclass
from pathlib import Path

import requests

from covaria.errors import CovariaError, look_up, require
from covaria.files.drafts import draft_folder, exclusive
from covaria.files.writing import PathLike
from covaria.runtime.progress import Progress, silent


@dataclass(frozen=True)
class Dataset:
    """Where a data set's archives are.

    Attributes:
        address: The folder on the web that holds them.
        checksums: Each archive's name, and its SHA-256 digest, or another as "md5:DIGEST".
        credit: Whose work it is.
    """

    address: str
    checksums: dict[str, str]
    credit: str


DATASETS = {
    "oxford": Dataset(
        "https://thor.robots.ox.ac.uk/affine",
        {
            "bark.tar.gz": "f631c09a0f43fc1e092203f32f8f27e2e43e59b524918255d45474c50c91ea4f",
            "bikes.tar.gz": "3b95c49accadfd71e63c2fa0f7602abcbadd87d7f53ff54eb1efb15210d19e0c",
            "boat.tar.gz": "6e5721f37fbf9c3e974fd05935a42c1670f3e71aa3e5b218807ea046a068c603",
            "graf.tar.gz": "999871b945ee968a00a0d5f9af957d1382fb9dae1511cdee9553366817b53b5b",
            "leuven.tar.gz": "9b1ade6e64e5b27eee43463ff8f9ad2bd2f9c6911666e93de2634f3a5c0fe5dc",
            "trees.tar.gz": "04a39f201bffbc5035a560136fb37d2b36ecaa1532113eebfb113c90b5327f5d",
            "ubc.tar.gz": "26ab4ac94c8d0b2ded66c3bfaeb3f12589ec33005e5b4d5fcba4639f5b6e5414",
            "wall.tar.gz": "3cb3df75f40471f093adf6647d13df6a9f4312f7a222fc591d03f6c08e086344",
        },
        "Mikolajczyk et al., A comparison of affine region detectors, IJCV 2005",
    ),
    "caltech256": Dataset(
        "https://data.caltech.edu/records/nyy15-4j048/files",
        {"256_ObjectCategories.tar": "md5:67b4f42ca05d46448c6bb8ecd2220f6d"},
        "Griffin, Holub and Perona, Caltech 256, doi:10.22002/D1.20087",
    ),
}

_MEGABYTE = 1_000_000
_CHUNK = 1_000_000
_PATIENCE = 30  # seconds without an answer


def download(
    name: str, out: PathLike, *, mirror: str | None = None, progress: Progress = silent
) -> Path:
    """Fetch "oxford" or "caltech256".

    Each archive is checked against its digest and becomes one folder in `out`, whole or not
    at all. A folder that is already there is left as it is, so a second call resumes the first.

    Args:
        name: The data set.
        out: The folder to put it in.
        mirror: Another web folder that holds the same archives.
        progress: Called with megabytes.

    Returns:
        The folder to give to the other commands.
    """
    dataset, folder = look_up("data set", name, DATASETS), Path(out)
    targets = {archive: folder / archive.partition(".")[0] for archive in dataset.checksums}
    for path in (folder, *targets.values()):
        require(path.is_dir() or not path.exists(), f"cannot write into {path}: it is a file")
    for archive, target in targets.items():
        if not _is_there(target):
            address = f"{(mirror or dataset.address).rstrip('/')}/{archive}"
            with draft_folder(folder, target) as scratch:
                file = _fetch(address, dataset.checksums[archive], scratch / archive, progress)
                _unpack(file, target)
    return folder if len(targets) > 1 else next(iter(targets.values()))


def _is_there(target: Path) -> bool:
    return target.is_dir() and any(target.iterdir())


def _fetch(address: str, checksum: str, file: Path, progress: Progress) -> Path:
    algorithm, _, published = checksum.rpartition(":")
    digest = hashlib.new(algorithm or "sha256", usedforsecurity=False)
    try:
        with (
            requests.get(address, stream=True, timeout=_PATIENCE) as answer,
            file.open("wb") as out,
        ):
            answer.raise_for_status()
            total = math.ceil(int(answer.headers.get("content-length", 0)) / _MEGABYTE)
            for chunk in answer.iter_content(_CHUNK):
                digest.update(chunk)
                out.write(chunk)
                done = math.ceil(out.tell() / _MEGABYTE)
                progress(f"{file.name} (MB)", done, max(total, done))
    except requests.RequestException as error:
        failed = error.response
        reason = type(error).__name__ if failed is None else f"{failed.status_code} {failed.reason}"
        raise CovariaError(f"cannot download {address}: {reason}") from error
    is_published = digest.hexdigest() == published
    require(is_published, f"{address} is not the published archive: wrong checksum")
    return file


def _unpack(file: Path, target: Path) -> None:
    draft = file.parent / "unpacked"
    try:
        with tarfile.open(file) as archive:
            # The filter refuses devices, and paths and links that lead outside.
            archive.extractall(draft, filter="data")
    except tarfile.TarError as error:
        raise CovariaError(f"cannot unpack {file.name}: {error}") from error
    unpacked = draft / target.name if (draft / target.name).is_dir() else draft
    with exclusive(target, wait=True):
        if not _is_there(target):  # Another run may have been faster.
            unpacked.replace(target)

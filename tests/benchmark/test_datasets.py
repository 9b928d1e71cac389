import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from covaria.benchmark import datasets


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve archives on loopback as the only known data set, "mine"."""
    site = tmp_path / "site"
    site.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    dataset = datasets.Dataset(f"http://127.0.0.1:{server.server_port}", {}, "its authors")
    monkeypatch.setattr(datasets, "DATASETS", {"mine": dataset})
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def add(name, member):
        with tarfile.open(site / name, "w:gz" if name.endswith("gz") else "w") as archive:
            entry = tarfile.TarInfo(member)
            entry.size = 4
            archive.addfile(entry, io.BytesIO(b"data"))
        dataset.checksums[name] = hashlib.sha256((site / name).read_bytes()).hexdigest()
        return site / name

    yield add
    server.shutdown()
    server.server_close()


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_each_archive_becomes_a_folder_and_a_second_run_resumes(publish, command, tmp_path):
    out = tmp_path / "out"
    publish("graf.tar.gz", "img1.ppm")
    publish("wall.tar.gz", "img1.ppm").unlink()
    failed = command("download", "mine", "--out", out)
    assert (failed.status, files(out)) == (1, ["graf/img1.ppm"])
    assert "wall.tar.gz: 404" in failed.err
    (out / "graf/img1.ppm").write_text("edited")
    publish("wall.tar.gz", "img1.ppm")
    done = command("download", "mine", "--out", out)
    assert (done.status, done.out) == (0, f"{out}\n")
    assert [(out / name).read_text() for name in files(out)] == ["edited", "data"]


def test_an_archives_own_top_folder_is_not_doubled(publish, tmp_path):
    publish("Objects.tar", "Objects/001.ak47/a.jpg")
    assert files(datasets.download("mine", tmp_path / "out")) == ["001.ak47/a.jpg"]


def test_a_changed_archive_leaves_nothing(publish, command, tmp_path):
    publish("graf.tar.gz", "img1.ppm").write_text("a proxy's error page")
    done = command("download", "mine", "--out", tmp_path / "out")
    assert (done.status, files(tmp_path / "out")) == (1, [])
    assert "wrong checksum" in done.err


def test_a_member_outside_the_folder_is_refused(publish, command, tmp_path):
    publish("graf.tar.gz", "../../../outside")
    done = command("download", "mine", "--out", tmp_path / "out")
    assert (done.status, files(tmp_path)) == (1, ["site/graf.tar.gz"])
    assert "cannot unpack" in done.err


def test_a_mirror_replaces_the_address(publish, command, tmp_path):
    archive = publish("graf.tar.gz", "img1.ppm")
    (archive.parent / "copy").mkdir()
    archive.rename(archive.parent / "copy" / archive.name)
    mirror = datasets.DATASETS["mine"].address + "/copy/"
    assert command("download", "mine", "--out", tmp_path / "out", "--mirror", mirror).status == 0
    assert files(tmp_path / "out") == ["graf/img1.ppm"]

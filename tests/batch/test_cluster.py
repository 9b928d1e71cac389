"""A real scheduler and workers, each a process of its own, on loopback."""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import covaria
from covaria import CovariaError, class_similarity, connect
from covaria.batch import counts
from covaria.matching import associations
from covaria.runtime import cluster
from covaria.runtime.tasks import map_tasks

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        program = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        # Their working folder is not the tests', as on another machine.
        processes.append(subprocess.Popen(program, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        for _ in range(2):
            start("worker", "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1")
        file = str(folder / "scheduler.json")
        for _ in range(600):
            if not Path(file).exists():
                time.sleep(0.1)
        assert Path(file).exists(), "the scheduler did not start"
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = json.loads(Path(file).read_text())["address"]
            yield SimpleNamespace(address=address, client=client, processes=processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def results(folder):
    """Each file's lines, without the timings that a study records."""
    files = (path for path in folder.rglob("[!.]*.*") if path.suffix != ".html")
    return {
        path.relative_to(folder): [
            line for line in path.read_bytes().splitlines() if not line.startswith(b"time,")
        ]
        for path in files
    }


@pytest.mark.parametrize(
    "line",
    [
        "taxonomy classes",
        "study classes --descriptor sift",
        "extract classes --format oxford --mask classes/ant/0.png",
        "bench classes/ant/0.png --transformation blur --only matching --descriptor opencv:SIFT",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_command_gives_the_same_results(dask, classes, command, monkeypatch, line):
    monkeypatch.chdir(classes.parent)
    assert command(*line.split(), "--out", "here", "--no-cache").status == 0
    with distributed.get_task_stream(dask.client) as stream:
        done = command(*line.split(), "--out", "there", "--scheduler", dask.address)
    assert done.status == 0, done.err
    assert results(Path("there")) == results(Path("here")) != {}
    assert stream.data


def test_the_images_of_an_archive_travel_with_their_tasks(dask, classes):
    archive = shutil.make_archive(classes, "gztar", classes)
    with connect(dask.address) as executor:
        found = class_similarity(archive, "pooled", workers=executor)
    assert np.array_equal(found.matrix, class_similarity(classes, "pooled").matrix)


def test_dasks_own_executor_serves_too(dask, classes):
    found = class_similarity(classes, "associations", workers=dask.client.get_executor())
    assert np.array_equal(found.matrix, class_similarity(classes, "associations").matrix)


def test_covaria_listens_on_no_port(dask):
    def listening():
        process = psutil.Process()
        found = process.net_connections() if psutil.version_info >= (6,) else process.connections()
        return {one.laddr for one in found if one.status == "LISTEN"}

    before = listening()
    with connect(dask.address) as executor:
        assert list(map_tasks(abs, [-1], executor)) == [1]
        assert listening() == before


def test_faults_of_a_cluster_are_named(dask, monkeypatch):
    with connect(dask.address) as executor:
        with pytest.raises(CovariaError, match="cannot be sent"):
            executor.submit(print, threading.Lock())
        monkeypatch.setattr(cluster, "SOURCE", "another")
        with pytest.raises(CovariaError, match="another version"):
            executor.submit(abs, 1).result()
    with pytest.raises(CovariaError, match="another version"), connect(dask.address):
        pass


def test_a_task_knows_its_workers_memory_limit(dask):
    def limits():
        return (
            covaria.runtime.limits._own_limit,
            distributed.get_worker().memory_manager.memory_limit,
        )

    with connect(dask.address) as executor:
        known, actual = executor.submit(limits).result()
    assert known == actual > 0


@pytest.fixture
def bare_process(tmp_path):
    """Starts a Dask process in which Covaria cannot be imported."""
    program = """
import sys
from dask.__main__ import main

class Absent:
    def find_spec(self, name, *_):
        if name == "covaria":
            raise ModuleNotFoundError("No module named 'covaria'", name=name)

sys.meta_path.insert(0, Absent())
main()
"""
    with ExitStack() as stack:

        def start(*arguments):
            words = [sys.executable, "-c", program, *arguments, *LOOPBACK]
            process = subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.callback(stack.enter_context(process).kill)
            return process

        yield start


def test_a_cluster_without_covaria_is_told_so(bare_process, tmp_path, classes, command):
    bare_process("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
    with distributed.Client(scheduler_file=str(tmp_path / "scheduler.json")) as client:
        address = client.scheduler.address
        arguments = "extract", classes, "--out", tmp_path / "out", "--scheduler", address
        refused = command(*arguments)
        assert refused.err.startswith("covaria: the scheduler lacks Covaria; install")
        bare_process("worker", address, "--no-nanny", "--nthreads", "1")
        client.wait_for_workers(1, timeout=60)
        refused = command(*arguments)
        assert re.fullmatch(r"covaria: the worker at \S+ lacks Covaria; .*\n", refused.err)

        with pytest.MonkeyPatch.context() as patch:  # as if it had joined after the check
            patch.setattr(cluster, "_require_this_covaria", lambda client: None)
            refused = command(*arguments)
        assert re.fullmatch(r"covaria: a worker that joined later lacks .*\n", refused.err)
    assert not (tmp_path / "out").exists()


def test_a_missing_scheduler_is_one_line(command, classes):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(CovariaError, match="no Dask scheduler"), connect(address, 0.2):
            pass
    refused = command("taxonomy", classes, "--out", classes.parent / "out", "--scheduler", "")
    assert refused.err == "covaria: a scheduler needs an address\n"


def test_a_worker_without_the_images_is_an_error(classes):
    class Elsewhere(ThreadPoolExecutor):
        def submit(self, function, task):
            hidden = classes.rename(classes.with_name("hidden"))
            future = super().submit(function, task)
            future.result()
            hidden.rename(classes)
            return future

    with Elsewhere() as executor, pytest.raises(CovariaError, match="a worker cannot read"):
        covaria.class_similarity(classes, workers=executor)


def test_matching_and_refining_give_the_same_database(dask, tmp_path):
    covaria.benchmark.rendered_scene(tmp_path, views=3, sweep=20, size=(200, 150))

    def tables(name, workers):
        pairing = covaria.Pairing(select="similar")
        covaria.extract_files(tmp_path, tmp_path / name, pairing=pairing, workers=workers)
        with closing(sqlite3.connect(tmp_path / name)) as database:
            queries = "SELECT * FROM keypoints", "SELECT * FROM two_view_geometries WHERE rows > 0"
            return [database.execute(query).fetchall() for query in queries]

    with connect(dask.address) as executor:
        there = tables("there.db", executor)
    assert there == tables("here.db", 1)
    assert len(there[1]) == 3


# These two come last, since they take the cluster apart.
def test_a_killed_worker_changes_nothing_and_descriptors_are_sent_once(dask, monkeypatch):
    monkeypatch.setattr(associations, "DESCRIPTORS_PER_SIDE", 1)
    arrays = list(np.random.default_rng(0).integers(256, size=(120, 150, 128), dtype=np.uint8))
    labels, sent, pickled = np.arange(120) // 10, [], cluster._pickled

    def counting(value):
        sent.append(len(data := pickled(value)))
        return data

    monkeypatch.setattr(cluster, "_pickled", counting)
    expected = [block for *_, block in counts.collection_blocks(arrays, labels, 0.97)]
    with connect(dask.address) as executor:
        blocks = counts.collection_blocks(arrays, labels, 0.97, executor)
        found = [next(blocks)[2] for _ in range(20)]
        assert all(dask.client.has_what().values())  # Either worker's death loses data.
        dask.processes[1].kill()
        found += [block for *_, block in blocks]
    assert len(dask.client.nthreads()) == 1
    assert np.array_equal(found, expected)
    assert np.count_nonzero(found) > 1000
    assert sum(sent) < 1.1 * np.size(arrays)


def test_a_lost_scheduler_is_named(dask):
    def lose_it():
        with connect(dask.address, timeout=1) as executor:
            waiting = executor.submit(time.sleep, 30)
            dask.processes[0].kill()
            waiting.result(20)

    dask.client.close()
    with pytest.raises(CovariaError, match="has stopped"):
        lose_it()

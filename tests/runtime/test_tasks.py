import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from covaria import CovariaError
from covaria.runtime.tasks import map_tasks


def slow_square(number):
    time.sleep(0.002 * (number % 3))
    return number**2


def test_results_keep_the_order_of_the_tasks():
    with ThreadPoolExecutor(3) as executor:
        for workers in (1, 4, executor):
            assert list(map_tasks(slow_square, range(30), workers)) == [n**2 for n in range(30)]


def test_tasks_are_drawn_only_as_needed():
    results = map_tasks(slow_square, itertools.count(), workers=2)
    assert list(itertools.islice(results, 3)) == [0, 1, 4]
    results.close()


def test_a_bad_worker_count_is_named():
    with pytest.raises(CovariaError, match="workers"):
        list(map_tasks(slow_square, [1], workers=0))


@pytest.mark.parametrize("allowed", [0, 1])
def test_each_task_runs_once_where_further_threads_are_refused(monkeypatch, allowed):
    start, started, calls = threading.Thread.start, itertools.count(), []

    def limited(thread):
        if next(started) >= allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", limited)
    results = map_tasks(lambda number: calls.append(number) or slow_square(number), range(9), 4)
    assert list(results) == [n**2 for n in range(9)]
    assert sorted(calls) == list(range(9))

"""Fair timing. The clock is the process's processor time, unless a caller names another."""

import time

from benchmarks.settings import sized

WALL = time.perf_counter


def timed(job, *arguments, **options):
    """A call's result, and its seconds."""
    start = time.process_time()
    result = job(*arguments, **options)
    return result, time.process_time() - start


def best_times(*jobs, rounds=5, clock=time.process_time):
    """The least seconds of each job. They take turns, so that noise meets them all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(sized(rounds, 1)):
        for index, job in enumerate(jobs):
            start = clock()
            job()
            best[index] = min(best[index], clock() - start)
    return best


class StageClock:
    """A `progress` function that notes when each stage of a job first and last reported."""

    def __init__(self, clock=time.process_time):
        self._clock, self.first, self.last = clock, {}, {}

    def __call__(self, stage, done, total):
        self.last[stage] = self._clock()
        self.first.setdefault(stage, self.last[stage])

    def seconds(self, stage):
        return self.last[stage] - self.first[stage]

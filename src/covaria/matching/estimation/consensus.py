"""The search for the model that most matches agree with: RANSAC with local optimisation.

It goes in rounds. Each draws a batch of hypotheses, judges them loosely on some of the matches,
and fits the best one to the points under a limit that shrinks. Rounds that start from affine
frames, which need far fewer right matches, take turns with rounds that start from points, which
are more exact and do not mind frames that are wrong.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.matching.estimation import hypotheses
from covaria.matching.estimation.algebra import Matrix, Triple
from covaria.matching.estimation.fitting import fit
from covaria.matching.estimation.hypotheses import Batch
from covaria.matching.estimation.models import ESSENTIAL, FUNDAMENTAL, MODELS, PLANAR, Model
from covaria.matching.estimation.pose import choose_pose
from covaria.matching.estimation.problem import Problem, Room
from covaria.matching.estimation.samples import chances_of_ranks, draw

MOST_HYPOTHESES = 5000

_BEST_OF = {
    PLANAR: hypotheses.best_planar,
    FUNDAMENTAL: hypotheses.best_fundamental,
    ESSENTIAL: hypotheses.best_essential,
}
_FEWEST_ROUNDS = {PLANAR: 4, FUNDAMENTAL: 8, ESSENTIAL: 8}
_FIRST_BATCH, _LARGEST_BATCH = 8, 96
_FIRST_JUDGES = 256  # matches; later rounds, which seek a smaller share, take more
_CHANCE_OF_A_MISS = 1e-3
# How often a sample of right matches leads to the right model, at a low estimate.
_YIELD_OF_FRAMES, _YIELD_OF_POINTS = 0.08, 0.25
_WORTH_FITTING = 0.6  # of the best hypothesis's agreement
_LOOSE = 4.0  # thresholds: the limit at which hypotheses are judged
# Each step's limit and spread, in thresholds.
_SHRINKING = np.array([[4, 1], [3, 0.8], [2, 0.6], [1.5, 0.5], [1, 0.4], [1, 0.4]])
_SPREADS_PER_MEDIAN = 2.5
_FINAL_PASSES, _FINAL_STEPS = 2, 4
_DOMINANT_SHARE = 0.6  # of the inliers, on one plane
_PLANE_HYPOTHESES = 24
_INNER_ROUNDS, _INNER_BATCH, _INNER_SAMPLE = 2, 16, 12
_PARALLAX_ROUNDS, _PARALLAX_BATCH = 3, 48


@dataclass
class Candidate:
    """A fitted model."""

    matrix: Array  # (1, 9)
    agreement: float
    squares: Array  # each match's squared error
    pose: tuple[Matrix, Triple] | None = None  # R and t, for an essential matrix


class Search:
    """One estimation.

    Args:
        model, problem: What to fit, and to which matches. These lie in random order.
        by_rank: The matches' columns, the most trusted first.
        random: The source of all choices.
    """

    def __init__(
        self, model: Model, problem: Problem, by_rank: Array, random: np.random.Generator
    ) -> None:
        self._model = model
        self._problem = problem
        self._by_rank = by_rank
        self._random = random
        self._count = len(problem.weights)
        self._room = Room.of(model, self._count)
        self._shrinking = problem.threshold * _SHRINKING
        self._best: Candidate | None = None
        self._chances = chances_of_ranks(len(by_rank))
        self._inlier_share = 0.0  # of the draws
        self._best_judged = 0.0  # the largest share of judges that agreed with a hypothesis

    def run(self, most_hypotheses: int) -> Candidate | None:
        """Return the best model after its final fit, or None if no sample gave one."""
        self._sample_rounds(most_hypotheses)
        if self._best is None:
            return None
        if self._model.family == FUNDAMENTAL:  # It has the most freedom, and many local optima.
            self._escape_dominant_plane(self._best)
            for _ in range(_INNER_ROUNDS):
                self._resample_inliers(self._best)
        return self._polished(self._best)

    def _sample_rounds(self, most_hypotheses: int) -> None:
        model, has_frames = self._model, len(self._problem.maps) > 0
        from_frames = from_points = rounds = 0
        while from_frames + from_points < most_hypotheses:
            with_frames = has_frames and rounds % 2 == 0
            size = model.frames_needed if with_frames else model.points_needed
            batch = min(_FIRST_BATCH + 2 * rounds, _LARGEST_BATCH)
            judges = min(_FIRST_JUDGES + 2 * (from_frames + from_points), self._count)
            samples = self._samples(self._by_rank, batch, size)
            self._try(_BEST_OF[model.family], samples, with_frames, judges)
            from_frames += batch * with_frames
            from_points += batch * (not with_frames)
            rounds += 1

            share = self._inlier_share
            expected_hits = from_frames * _YIELD_OF_FRAMES * share**model.frames_needed
            expected_hits += from_points * _YIELD_OF_POINTS * share**model.points_needed
            is_sure = math.exp(-expected_hits) < _CHANCE_OF_A_MISS
            if is_sure and rounds >= _FEWEST_ROUNDS[model.family]:
                return

    def _samples(self, pool: Array, count: int, size: int) -> Array:
        samples = np.empty((count, size), np.intp)
        draw(pool, self._random.random((count, size)), samples)
        return samples

    def _try(
        self,
        best_of: Callable[..., float],
        samples: Array,
        with_frames: bool,
        judges: int,
        plane: Array | None = None,
    ) -> None:
        """Fit the best hypothesis of some samples, and keep it if it beats the best so far."""
        starts = self._random.standard_normal((len(samples), 3)) if plane is None else plane
        batch = Batch(
            samples,
            with_frames,
            starts,
            judges,
            _LOOSE * self._problem.threshold,
        )
        matrix = np.empty((1, 9))
        judged = best_of(self._problem, batch, self._room, matrix) / judges
        self._best_judged = max(self._best_judged, judged)
        if judged <= _WORTH_FITTING * self._best_judged:
            return
        to_beat = self._best.agreement if self._best else 0.0
        candidate = self._fitted(matrix, judges, self._shrinking, to_beat)
        if candidate is not None:
            self._best = candidate
            self._inlier_share = float(self._chances @ self._inliers(candidate)[self._by_rank])

    def _fitted(
        self, matrix: Array, count: int, schedule: Array, to_beat: float
    ) -> Candidate | None:
        problem, squares, pose = self._problem, self._room.squares, None
        agreement = fit(problem, matrix, count, schedule, self._room)
        if agreement > to_beat and problem.family == ESSENTIAL:
            rotation, translation, agreement = choose_pose(problem, matrix, squares)
            pose = rotation, translation
        return Candidate(matrix, agreement, squares.copy(), pose) if agreement > to_beat else None

    def _inliers(self, candidate: Candidate) -> Array:
        return candidate.squares < self._problem.threshold**2

    def _escape_dominant_plane(self, best: Candidate) -> None:
        """Any epipole suits the matches on a plane, so seek it among the others.

        This is the plane-and-parallax step of DEGENSAC (Chum, Werner and Matas 2005).
        """
        homography = MODELS["homography"]
        planar = self._problem._replace(family=PLANAR, generators=homography.generators)
        inliers = self._by_rank[self._inliers(best)[self._by_rank]]
        search = Search(homography, planar, inliers, self._random)
        search._sample_rounds(_PLANE_HYPOTHESES)
        if search._best is None:
            return
        on_plane = search._best.squares < (2 * planar.threshold) ** 2
        off_plane = self._by_rank[~on_plane[self._by_rank]]
        if on_plane.sum() < _DOMINANT_SHARE * len(inliers) or len(off_plane) < 2:
            return
        for _ in range(_PARALLAX_ROUNDS):
            samples = self._samples(off_plane, _PARALLAX_BATCH, 2)
            self._try(hypotheses.best_with_plane, samples, False, self._count, search._best.matrix)

    def _resample_inliers(self, best: Candidate) -> None:
        """Samples of a rough model's near matches are mostly right, so they can be large."""
        near = best.squares < (_LOOSE * self._problem.threshold) ** 2
        samples = self._samples(self._by_rank[near[self._by_rank]], _INNER_BATCH, _INNER_SAMPLE)
        judges = min(self._count, 2 * _FIRST_JUDGES)
        self._try(hypotheses.best_fundamental, samples, False, judges)

    def _polished(self, best: Candidate) -> Candidate:
        """The final fit, on all points, with weights that suit the noise that they really have."""
        for _ in range(_FINAL_PASSES):
            inliers = self._inliers(best)
            median_square = np.median(best.squares[inliers] * self._problem.weights[inliers])
            spread = max(_SPREADS_PER_MEDIAN * math.sqrt(median_square), 1e-6)
            schedule = np.tile([self._problem.threshold, spread], (_FINAL_STEPS, 1))
            # A fit that loses much of its agreement has slid along a degenerate direction.
            best = (
                self._fitted(best.matrix.copy(), self._count, schedule, 0.9 * best.agreement)
                or best
            )
        return best

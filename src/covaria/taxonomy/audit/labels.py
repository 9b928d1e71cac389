"""The chance that each label is wrong.

A share ε of the labels is taken to be wrong, each as likely as any other of the C − 1. If an
image is of its given class with the probability p, that label therefore has the likelihood
(1 − ε) p + ε (1 − p) / (C − 1), and the second term's part of it is the suspicion. p is a softmax
of weighted scores. The weights and ε are those under which the given labels are likeliest.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent
from covaria.runtime.serial_blas import serial_blas
from covaria.taxonomy.audit.classifier import LeaveOneOut, Vectors, shortened
from covaria.taxonomy.statistics.profiles import chunks

FLAGGED_ABOVE = 0.5

_FEWEST_IMAGES = 2
_MOST_CALIBRATING_IMAGES, _MOST_CALIBRATING_SCORES = 5000, 2**21
_MOST_SCORES_TO_REFIT = 2**24
_SHARE_BOUNDS = 1e-4, 0.45
_FIRST_WEIGHT, _MOST_WEIGHT = 1.5, 30  # for scores of deviation 1
# Classes that overlap look much like wrong labels, so ε has a gamma prior of shape 2 and this mode.
_EXPECTED_SHARE = 0.05
_CHUNK_WIDTH = 4096


class Verdicts(NamedTuple):
    """(N,) each: the chance that a label is wrong, and the likeliest class."""

    suspicion: Array
    suggested: Array


def judge_labels(
    vectors: Vectors, labels: Array, groups: Array, progress: Progress = silent
) -> Verdicts:
    """Judge each image by the others.

    Args:
        vectors: (N, d) float32, centred.
        labels: (N,), or −1 where there is none.
        groups: (N,). Equal for duplicates, which must not vouch for each other.

    Returns:
        The `Verdicts`. A class of one picture cannot be judged, and raises no suspicion.
    """
    # The first of the duplicates with one label stands for them all.
    keys = groups * (labels.max() + 2) + labels + 1
    _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    is_first = np.isin(np.arange(len(labels)), firsts) & (labels >= 0)
    classes = np.flatnonzero(np.bincount(labels[is_first]) >= _FEWEST_IMAGES)
    if len(classes) < 2:
        return Verdicts(np.zeros(len(labels)), labels)
    is_known = np.isin(labels, classes)
    is_judged, codes = is_first & is_known, np.searchsorted(classes, labels) * is_known
    is_disputed = np.bincount(groups, is_first)[groups] > 1

    with serial_blas():  # BLAS rounds by its number of threads.
        vectors = shortened(vectors)
        suspicion, best = _verdicts(vectors, codes, is_judged, is_disputed, progress)
        is_flagged = suspicion > FLAGGED_ABOVE
        if is_flagged.any() and len(labels) * len(classes) <= _MOST_SCORES_TO_REFIT:
            # Once more, since wrong labels blur the classes.
            suspicion, best = _verdicts(
                vectors, codes, is_judged, is_disputed | is_flagged, progress
            )
    suggested = np.where(is_known | (labels < 0), classes[best], labels)
    return Verdicts(suspicion[firsts[same]], suggested[firsts[same]])


def _verdicts(
    vectors: Vectors, labels: Array, is_judged: Array, is_doubted: Array, progress: Progress
) -> Verdicts:
    trusted = np.bincount(labels, is_judged & ~is_doubted)
    is_fitted = is_judged & ~(is_doubted & (trusted[labels] >= _FEWEST_IMAGES))
    classifiers, count = LeaveOneOut(vectors, labels, is_fitted), len(trusted)
    width = max(count, _CHUNK_WIDTH)

    sample_size = min(_MOST_CALIBRATING_IMAGES, _MOST_CALIBRATING_SCORES // count + 1)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(is_judged))[:sample_size]
    scores = np.hstack([classifiers.scores(sample[part]) for part in chunks(len(sample), width)])
    weights = _likeliest_weights(scores, labels[sample])

    log_odds, best = np.empty(len(labels)), np.empty(len(labels), np.intp)
    log_odds[sample], best[sample] = _against_labels(weights, scores, labels[sample])
    rest = np.setdiff1d(np.arange(len(labels)), sample)
    for part in chunks(len(rest), width):
        rows = rest[part]
        log_odds[rows], best[rows] = _against_labels(
            weights, classifiers.scores(rows), labels[rows]
        )
        progress("Checking labels", part.stop, len(rest))

    doubts = expit(log_odds[is_judged])
    fit = minimize_scalar(lambda share: _cost(share, doubts, count), bounds=_SHARE_BOUNDS)
    suspicion = expit(log_odds + np.log(fit.x / (1 - fit.x) / (count - 1)))
    return Verdicts(suspicion * is_judged, best)


def _against_labels(weights: Array, scores: Array, labels: Array) -> tuple[Array, Array]:
    """log((1 − p) / p) for each image's given class, and its best class."""
    logits, own = np.tensordot(weights, scores, 1), (np.arange(len(labels)), labels)
    best, given = logits.argmax(axis=1), logits[own]
    logits[own] = -np.inf
    rival = logits.max(axis=1)
    logits -= rival[:, None]
    return rival - given + np.log(np.exp(logits, out=logits).sum(axis=1)), best


def _likelihoods(share: float, doubts: Array, classes: int) -> Array:
    """Of the given labels, where `doubts` is 1 − p."""
    return (1 - share) * (1 - doubts) + share * doubts / (classes - 1)


def _cost(share: float, doubts: Array, classes: int) -> float:
    prior = share / _EXPECTED_SHARE - np.log(share)
    return float(prior - np.log(_likelihoods(share, doubts, classes)).sum())


def _likeliest_weights(scores: Array, labels: Array) -> Array:
    """For (k, n, C) scores, the k weights that `_cost` prefers, with ε fitted alongside."""
    own, classes = (np.arange(len(labels)), labels), scores.shape[2]
    standard = scores - scores.max(axis=2, keepdims=True)
    deviations = np.sqrt(standard.var(axis=2).mean(axis=1)).clip(1e-12)
    standard /= deviations[:, None, None]
    given = standard[:, *own]

    def cost_and_gradient(unknowns: Array) -> tuple[float, Array]:
        weights, share = unknowns[:-1].astype(np.float32), np.exp(unknowns[-1])
        chances = np.tensordot(weights, standard, 1)
        chances -= chances.max(axis=1, keepdims=True)
        np.exp(chances, out=chances)
        chances /= chances.sum(axis=1, keepdims=True)
        p = chances[own].astype(float)
        likelihoods = _likelihoods(share, 1 - p, classes)
        # ∂p / ∂weight = p · (the given class's score − the expected score).
        by_p = (1 - share - share / (classes - 1)) / likelihoods
        by_weights = (np.einsum("knc,nc->kn", standard, chances) - given) @ (by_p * p)
        by_share = 1 / _EXPECTED_SHARE + ((p - (1 - p) / (classes - 1)) / likelihoods).sum()
        gradient = np.append(by_weights, by_share * share - 1)
        return _cost(share, 1 - p, classes) / len(p), gradient / len(p)

    # From confident weights. For classes far apart, doubting every image a little explains the
    # labels as well as a few wrong ones do, and a timid start would end there.
    start = [*[_FIRST_WEIGHT] * len(scores), np.log(_EXPECTED_SHARE)]
    bounds = [*[(0, _MOST_WEIGHT)] * len(scores), np.log(_SHARE_BOUNDS)]
    fit = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return (fit.x[:-1] / deviations).astype(np.float32)

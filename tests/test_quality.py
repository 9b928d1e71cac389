"""The README's quality figures hold on the Oxford sequences that are kept for checking."""

import numpy as np

import covaria
from covaria.benchmark import read_sequence
from covaria.benchmark.homographies import map_points

HELD_OUT = "wall", "bark", "trees", "ubc"


def correct_matches(a, b, homography):
    """Mutual nearest neighbours within 3 px of the truth, counted once for each 3 px cell."""
    first, second = covaria.match(a, b, ratio=None).pairs.T
    errors = np.linalg.norm(map_points(a.centres[first], homography) - b.centres[second], axis=1)
    return len(np.unique(a.centres[first[errors <= 3]] // 3, axis=0))


def test_the_default_features_on_held_out_sequences(data):
    scores = []
    for name in HELD_OUT:
        sequence = read_sequence(data / "oxford" / name)
        a, *others = (covaria.extract(image, max_features=1000) for image in sequence.images)
        scores += [
            [
                correct_matches(a, b, homography),
                covaria.repeatability(a, b, homography, "oxford").score,
                covaria.matching_score(a, b, homography, "oxford").score,
            ]
            for b, homography in zip(others, sequence.homographies, strict=True)
        ]
    correct, repeatability, matching_score = np.mean(scores, axis=0)
    # Each floor is 1% below the figure of version 0.1.0.
    assert correct >= 0.99 * 393
    assert repeatability >= 0.99 * 0.695
    assert matching_score >= 0.99 * 0.605

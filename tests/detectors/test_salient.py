import numpy as np
import pytest
from scipy.stats import entropy
from shapes import best_overlap_error, ellipse
from skimage.data import camera

import covaria
from covaria.detectors.regions import salient
from covaria.features import circular_frames
from covaria.imaging.patches import sample_patches


def test_the_entropy_of_a_plain_blob_peaks_where_it_fills_half_the_window():
    frame = np.array([[14, 4, 58.3], [-2, 8, 47.6]])
    found = covaria.detect(ellipse(frame), "salient")
    frame[:, :2] *= np.sqrt(2)
    assert best_overlap_error(found, frame) < 0.25


def test_entropy_and_its_weight_are_their_formulas():
    scene = covaria.Scene(camera()[70:170, 130:330])
    frames = circular_frames(np.random.default_rng(0).uniform(20, 80, (300, 2)), 12)
    patches = sample_patches(scene.scale_space, frames, 16, 8 / 5.6).reshape(-1, 256)
    levels = 15 * (patches[:, salient._INSIDE] / scene.gain + scene.mean)
    votes = np.maximum(1 - np.abs(levels[..., None] - np.arange(16)), 0)
    shares = np.einsum("nsb,sw->wnb", votes, salient._WEIGHTS)
    # (s/2) Σ|∂P/∂s|, between windows whose radii differ by two thirds of an octave.
    weight = np.abs(shares[2] - shares[0]).sum(axis=1) / (2 * np.log(2 ** (2 / 3)))
    expected = np.vstack([entropy(shares, base=2, axis=2), weight])
    assert np.array(salient._measure(scene, (0, 1), frames)) == pytest.approx(expected, abs=0.01)

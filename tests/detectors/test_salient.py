import numpy as np
import pytest
from scipy.stats import entropy
from shapes import best_overlap_error, ellipse
from skimage.data import camera

import covaria
from covaria.detectors import salient
from covaria.features import circular_frames
from covaria.imaging.patches import sample_patches


def test_the_entropy_of_a_plain_blob_peaks_where_it_fills_half_the_window():
    frame = np.array([[14, 4, 58.3], [-2, 8, 47.6]])
    found = covaria.detect(ellipse(frame), "salient")
    frame[:, :2] *= np.sqrt(2)
    assert best_overlap_error(found, frame) < 0.25


def test_saliency_is_entropy_times_its_change_with_scale():
    scene = covaria.Scene(camera()[70:170, 130:330])
    histograms = salient._histograms(scene)
    measured = np.empty((14, 30), np.float32)
    salient._scan(histograms, 20.0, 20.0, 5.0, 12.0, measured)
    centres = 20 + 5.0 * np.indices(measured.shape)[::-1].reshape(2, -1).T
    patches = sample_patches(scene.scale_space, circular_frames(centres, 12), 16, 8 / 5.6)
    levels = (patches.reshape(-1, 256)[:, histograms.inside] - histograms.low) * histograms.per_unit
    votes = np.maximum(1 - np.abs(levels.clip(0, 15)[..., None] - np.arange(16)), 0)
    shares = np.einsum("nsb,sw->wnb", votes, histograms.weights)
    smaller, middle, larger = entropy(shares, base=2, axis=2)
    weight = np.abs(shares[2] - shares[0]).sum(axis=1) / (2 * 2 * np.log(2) / 3)
    clear = np.minimum(abs(middle - smaller), abs(middle - larger)) > 0.002
    expected = middle * weight * (middle > np.maximum(smaller, larger))
    assert np.count_nonzero(expected[clear]) > 10
    assert measured.ravel()[clear] == pytest.approx(expected[clear], rel=0.01)

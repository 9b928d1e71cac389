"""How close the image kernels come to the processor's peak rate of float multiply-adds.

Each is credited only with the multiply-adds of its plain formula.
"""

import timing  # isort: skip

from functools import partial

import numpy as np
import peak

import covaria
from covaria.descriptors.histograms.sift import Sift, sift_histograms
from covaria.detectors.cornerness import Cornerness
from covaria.imaging.filters import BLOCK, blur_flat, gaussian_taps
from covaria.imaging.patches import sample_patches

SIGMA = 2.0


def jobs():
    """A name, a call, how many values it makes or reads, and the multiply-adds of each."""
    scene = covaria.Scene(timing.data_folder() / "oxford/boat/img1.png")
    grey, taps = scene.grey, 2 * len(gaussian_taps(SIGMA)) - 1
    source, target = np.pad(grey.ravel(), (0, BLOCK)), np.empty(grey.size + BLOCK, np.float32)
    yield "Blur, σ = 2", partial(blur_flat, source, target, grey.shape, SIGMA), grey.size, 2 * taps
    harris = partial(Cornerness(SIGMA, 0.05).write, grey, target)
    yield "Harris's measure, σ = 2", harris, grey.size, 3 + 3 * 2 * taps + 4
    frames = covaria.extract(scene, max_features=256).frames
    sample = partial(sample_patches, scene.scale_space, frames, Sift.patch_size, 3.0)
    patches = sample()
    # The position, the bilinear weights, and the 3 × 3 stencil.
    yield "Patch sampler", sample, patches.size, 4 + 3 + 9
    # The length, the angle, and a share for each of two bins in four cells.
    yield "SIFT's histograms", partial(sift_histograms, patches), patches.size, 2 + 3 + 8


def rows():
    floats = np.zeros(64, np.float32)
    rate = peak.words_a_second(floats, floats, floats[0])
    for name, job, values, each in jobs():
        (seconds,) = timing.best_times(job, rounds=50)
        yield name, f"{seconds / values * 1e9:.2f}", each, f"{values * each / seconds / rate:.0%}"
    yield "Peak", "", f"{rate / 1e9:.0f} a nanosecond", ""


if __name__ == "__main__":
    timing.print_table(["Kernel", "ns a pixel or sample", "Multiply-adds", "Of peak"], rows())

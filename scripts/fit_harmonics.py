"""Fit src/covaria/imaging/harmonics.json: how a patch's size, shape and direction are measured.

Hessian peaks are paired across synthetic views, whose maps are known. Each mixture is the one
under which the two regions of a pair agree best. It needs the extras `demo` and `learned`.
Afterwards, run fit_bases.py and calibrate_oxford.py.
"""

import json

import cv2
import numpy as np
import torch
from photographs import grey_photographs
from scipy.spatial import KDTree

import covaria
from covaria.benchmark.homographies import map_frames
from covaria.benchmark.synthetic import warped_view
from covaria.descriptors import orientation
from covaria.detectors import HessianAffine
from covaria.detectors.blobs import shape_measures
from covaria.features import upright_frames
from covaria.imaging import harmonics
from covaria.imaging.harmonics import POWERS, RINGS, single_power
from covaria.imaging.patches import sample_patches

VIEWS_A_PHOTOGRAPH = 8
REGIONS = 1000
LARGEST_TILT = 3.0
# Pairs must start apart in shape, or the fit would never see what a wrong shape looks like.
SHAPE_JITTER = 0.04
OVERSHOOT = 1.55  # A least-squares step is too timid for an iteration.
IDEAL_STEP = 1.3  # Like real ones, ideal blobs get a longer step than their error.
IDEAL_WEIGHT = 0.25  # of all the ideal blobs, against all the pairs
ODD = np.array(POWERS)[:, None] % 2 == 1
RANDOM = np.random.default_rng(0)


def turn(angle):
    return np.array(
        [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
    )


def random_view(grey):
    """A turned, tilted, reduced, blurred, relit and noisy view, and its homography."""
    stretch, zoom = LARGEST_TILT ** (RANDOM.random() / 2), RANDOM.uniform(0.65, 1)
    before, after = map(turn, RANDOM.uniform(0, 2 * np.pi, 2))
    view, homography = warped_view(
        grey, after @ np.diag([zoom * stretch, zoom / stretch, 1]) @ before
    )
    view = cv2.GaussianBlur(view.clip(0, 1), (0, 0), 0.3 + 1.7 * RANDOM.random() ** 2)
    view = view ** np.exp(RANDOM.uniform(-0.5, 0.5))
    view += RANDOM.normal(0, RANDOM.uniform(0, 0.015), view.shape)
    return covaria.Scene(view.clip(0, 1)), homography


def mismatch(first, second, homography):
    """The first frames, seen from the second: log size, offset, anisotropy u + iv, and turn."""
    mapped = map_frames(first, homography)
    mapped[:, :, 2] -= second[:, :, 2]
    (a, b, x), (c, d, y) = np.linalg.solve(second[:, :, :2], mapped).transpose(1, 2, 0)
    similar, skew = a + d + 1j * (c - b), a - d + 1j * (c + b)
    anisotropy = -2 * skew / similar.conj()
    return np.log(a * d - b * c) / 2, np.hypot(x, y), anisotropy, similar / abs(similar)


def paired_frames(views, detector, slack):
    """For each pair of scenes, the frames that show the same structure."""
    for *scenes, homography in views:
        first, second = (
            covaria.detect(one, detector, max_features=REGIONS).frames for one in scenes
        )
        _, near = KDTree(second[:, :, 2]).query(map_frames(first, homography)[:, :, 2], 4)
        first, second = first.repeat(4, axis=0), second[near.ravel()]
        size, offset, anisotropy, _ = mismatch(first, second, homography)
        same = (size / 0.55) ** 2 + (offset / 0.5) ** 2 + abs(anisotropy / 1.2) ** 2 < slack
        yield scenes, (first[same], second[same]), homography


def jittered(frames):
    u, v = RANDOM.normal(0, SHAPE_JITTER, (2, len(frames)))
    change = np.array([[1 + u, v], [v, 1 - u]]) / np.sqrt(1 - u * u - v * v)
    return upright_frames(np.dstack([frames[:, :, :2] @ change.T, frames[:, :, 2]]))


def term_values(scene, frames, size, magnification, orders):
    """For each order, the (n, POWERS, RINGS) terms, over the weight of all gradients."""
    down, along = np.gradient(
        sample_patches(scene.scale_space, frames, size, magnification), axis=(1, 2)
    )
    length = np.hypot(along, down) + 1e-12
    channels = [length, (along**2 - down**2) / length, 2 * along * down / length, along, down]
    values = [
        np.tensordot(channels, harmonics.terms(size, m), ([0, 2, 3], [2, 3, 4]))
        for m in (0, *orders)
    ]
    whole = np.tensordot(values[0].real, single_power(0, shape_measures.WINDOW))
    return [value / whole[:, None, None] for value in values[1:]]


def blob_terms(scene, frames):
    """The terms of order 0 and 2, with every blob made dark."""
    size, shape = term_values(
        scene, frames, shape_measures.BLOB_SIZE, shape_measures.BLOB_MAGNIFICATION, (0, 2)
    )
    polarity = np.sign(np.tensordot(size.real, single_power(1, shape_measures.CORE)))
    signs = np.where(ODD, polarity[:, None, None], 1)
    return [(terms * signs).reshape(len(frames), -1) for terms in (size.real, shape)]


def ideal_blobs(count=60):
    """Gaussians and filled ellipses, each as a scene and its true frame."""
    for gaussian in [True, False] * count:
        stretch, sigma = RANDOM.uniform(1, 1.7), 2.8 * 4 ** RANDOM.random()
        axes = turn(RANDOM.uniform(0, np.pi))[:2, :2] * [sigma * stretch, sigma / stretch]
        centre = RANDOM.uniform(99, 100, 2)
        radius = np.linalg.norm((np.indices((200, 200)).T - centre) @ np.linalg.inv(axes).T, axis=2)
        disc = (0.5 + (2**0.5 - radius) * sigma).clip(0, 1)
        image = np.exp(-(radius**2) / 2) if gaussian else disc
        yield covaria.Scene(image), upright_frames(np.column_stack([3 * axes, centre])[None])


def robust_fit(terms, targets, tolerance, exact_terms, exact_targets):
    """The real w with terms · w ≈ targets under Cauchy's loss, and the exact ones under squares."""
    mixture, count = np.zeros(terms.shape[1]), len(terms)
    terms, targets = np.vstack([terms, exact_terms]), np.concatenate([targets, exact_targets])
    for _ in range(8):
        weights = 1 / (1 + abs((targets - terms @ mixture) / tolerance) ** 2)
        weights[count:] = IDEAL_WEIGHT * count / len(exact_terms)
        weighted = terms.conj().T * weights
        gram = (weighted @ terms).real
        gram += 1e-4 * gram.diagonal().mean() * np.eye(len(gram))
        mixture = np.linalg.solve(gram, (weighted @ targets).real)
    return mixture.reshape(len(POWERS), RINGS)


def fit_size_and_shape(views):
    rows = []
    for scenes, frames, homography in paired_frames(views, HessianAffine(fitted=False), slack=1):
        frames = [jittered(side) for side in frames]
        size, _, anisotropy, turned = mismatch(*frames, homography)
        (size_a, shape_a), (size_b, shape_b) = map(blob_terms, scenes, frames)
        shape_a = shape_a * turned[:, None] ** 2
        rows.append([size_a, size_b - size_a, size, shape_b - shape_a, anisotropy])
    typical, size_terms, size, shape_terms, shape = map(np.concatenate, zip(*rows, strict=True))
    rows = []
    for scene, true in ideal_blobs():
        tried = jittered(true)
        rows.append(
            [
                *blob_terms(scene, tried),
                mismatch(true, tried, np.eye(3))[2] * IDEAL_STEP / OVERSHOOT,
            ]
        )
    ideal_size, *ideal_shape = map(np.concatenate, zip(*rows, strict=True))
    # An ideal blob keeps its size, and so do other regions on average.
    kept = np.vstack([ideal_size, np.tile(typical.mean(axis=0), (len(ideal_size), 1))])
    return {
        "size": robust_fit(size_terms, size, 0.12, kept, np.zeros(len(kept))),
        "shape": OVERSHOOT * robust_fit(shape_terms, shape, 0.16, *ideal_shape),
    }


def direction_terms(views, orders):
    """(2 views, n, orders, POWERS, RINGS): the terms of each pair, turned into one frame."""
    pairs = []
    for scenes, frames, homography in paired_frames(views, HessianAffine(), slack=0.5):
        first, second = (
            np.stack(term_values(*side, orientation.SIZE, orientation.MAGNIFICATION, orders), 1)
            for side in zip(scenes, frames, strict=True)
        )
        turned = mismatch(*frames, homography)[3][:, None] ** orders
        pairs.append([first * turned[:, :, None, None], second])
    return np.concatenate(pairs, axis=1)


def fit_direction(views):
    """Orders 1 to 3. With p odd where the order is, a negative turns by exactly 180°."""
    orders, allowed = np.array([1, 2, 3]), np.array([ODD, ~ODD, ODD])
    terms = direction_terms(views, orders)
    units = allowed / terms.std(axis=(0, 1))
    terms = torch.tensor(terms * units, dtype=torch.complex64)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    waves = torch.tensor(np.exp(-1j * np.outer(orders, angles)), dtype=torch.complex64)
    apart = np.angle(np.exp(1j * (angles[:, None] - angles)))
    near = torch.tensor(np.exp(-((apart / 0.5) ** 4)), dtype=torch.float32)
    start = [single_power(1, [1, 1, 1, 0, 0]), single_power(2, [0.3, 0.3, 0.3, 0, 0])]
    weights = torch.tensor(
        np.array([*start, 0 * start[0]]), dtype=torch.float32, requires_grad=True
    )
    optimiser = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        """How unlikely the soft peak of one view is to fall within about 30° of the other's."""
        optimiser.zero_grad()
        heights = ((terms * weights).sum(dim=(3, 4)) @ waves).real
        below_peak = (heights - heights.amax(dim=2, keepdim=True)) / heights.std()
        first, second = (60 * below_peak).clamp(min=-30).softmax(dim=2)
        value = -(((first @ near) * second).sum(dim=1) + 0.05).log().mean()
        value.backward()
        return value

    optimiser.step(loss)
    mixtures = weights.detach().numpy() * units
    return {"direction": mixtures / abs(mixtures).max()}


def save(mixtures):
    lines = [f'  "{name}": {json.dumps(rows.round(3).tolist())}' for name, rows in mixtures.items()]
    harmonics.FITTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    views = [
        (scene, *random_view(scene.grey))
        for scene in map(covaria.Scene, grey_photographs())
        for _ in range(VIEWS_A_PHOTOGRAPH)
    ]
    mixtures = fit_size_and_shape(views)
    save(mixtures)  # The direction is fitted on the regions that these give.
    save(mixtures | fit_direction(views))
    print(harmonics.FITTED.read_text())

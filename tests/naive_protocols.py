"""Slow, obvious twins of the evaluation protocols, and random pairs of views to try them on."""

import cv2
import numpy as np

from covaria import Features

HOMOGRAPHY = np.array([[0.9, 0.2, -8.0], [-0.15, 1.05, 20.0], [4e-4, -2e-4, 1.0]]) * -0.7


def project(point, homography):
    x, y, w = homography @ [*point, 1]
    return np.array([x / w, y / w])


def carry(frame, homography):
    centre = frame[:, 2]
    steps = [
        project(centre + h, homography) - project(centre - h, homography) for h in np.eye(2) / 1e3
    ]
    return np.column_stack([np.transpose(steps) * 500 @ frame[:, :2], project(centre, homography)])


def two_views(seed, count=70, dtype=np.uint8):
    """Regions and noisy copies of them in a second image of another size, with strays."""
    random = np.random.default_rng(seed)
    shapes = np.eye(2) + random.uniform(-0.45, 0.45, (count, 2, 2))
    shapes *= np.exp(random.uniform(0, 2.3, (count, 1, 1)))
    first = np.dstack([shapes, random.uniform(0, [160, 120], (count, 2))])
    sources = random.integers(count, size=count + 9)
    second = np.array([carry(frame, HOMOGRAPHY) for frame in first[sources]])
    second[:, :, :2] @= np.eye(2) + random.uniform(-0.2, 0.2, (len(second), 2, 2))
    second[:, :, 2] += random.normal(0, 3, (len(second), 2))
    descriptors = random.uniform(60, 190, (count, 6))
    noisy = descriptors[sources] + random.uniform(-35, 35, (len(second), 6))
    return (
        Features(first, -np.arange(count), (160, 120), descriptors.astype(dtype)),
        Features(second, -np.arange(len(second)), (150, 135), noisy.astype(dtype)),
    )


def polygon_error(first, second, corners=360):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.ones(corners)])
    origin, scale = first[:, 2], 1000 / np.sqrt(abs(np.linalg.det(first[:, :2])))
    one, two = (((circle @ frame.T - origin) * scale).astype("f4") for frame in (first, second))
    shared = cv2.intersectConvexConvex(one, two)[0]
    return 1 - shared / (cv2.contourArea(one) + cv2.contourArea(two) - shared)


def raster_error(first, second):
    offset = second[:, 2] - first[:, 2]
    reaches = [np.linalg.norm(frame[:, :2], axis=1) for frame in (first, second)]
    low = np.floor(np.minimum(-reaches[0], offset - reaches[1]))
    high = np.ceil(np.maximum(reaches[0], offset + reaches[1]))
    step = min(high - low) / 50
    grid = np.mgrid[low[0] : high[0] : step, low[1] : high[1] : step].reshape(2, -1)
    one = (np.square(np.linalg.inv(first[:, :2]) @ grid)).sum(0) < 1
    two = (np.square(np.linalg.inv(second[:, :2]) @ (grid - offset[:, None]))).sum(0) < 1
    return (one ^ two).sum() / (one | two).sum()


def error_matrix(first, second, homography, oxford, enlarge=None):
    errors = np.ones((len(first), len(second)))
    carried = [carry(frame, np.linalg.inv(homography)) for frame in second]
    for i, one in enumerate(first):
        radius = np.sqrt(np.linalg.det(one[:, :2]))
        scale = np.array([enlarge or 30 / radius] * 2 + [1])
        for j, two in enumerate(carried):
            if not oxford:
                errors[i, j] = polygon_error(one * scale, two * scale)
            elif np.linalg.norm(one[:, 2] - two[:, 2]) < 4 * radius:
                errors[i, j] = raster_error(one * scale, two * scale)
    return errors


def distance_matrix(first, second):
    return np.linalg.norm(first[:, None].astype(float) - second, axis=2)


def greedy(costs, limit=np.inf):
    costs, pairs = costs.copy(), []
    while costs.size and costs.min() < limit:
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        pairs.append((i, j))
        costs[i] = costs[:, j] = np.inf
    return pairs


def common(own, other, homography, boxes):
    def inside(frame, size):
        if not boxes:
            return all(frame[:, 2] >= -0.5) and all(frame[:, 2] < np.subtract(size, 0.5))
        reach = np.linalg.norm(frame[:, :2], axis=1)
        return all(frame[:, 2] - reach > 0) and all(frame[:, 2] + reach < size)

    return [
        row
        for row, frame in enumerate(own.frames)
        if inside(frame, own.image_size) and inside(carry(frame, homography), other.image_size)
    ]


def common_parts(a, b, homography, boxes):
    return a[common(a, b, homography, boxes)], b[common(b, a, np.linalg.inv(homography), boxes)]

"""Hessian-Affine with oriented SIFT against its peers: one core, the peer's feature count."""

import timing  # isort: skip

import time

import cv2
import numpy as np
import pyhesaff

import covaria


def image_sets(data):
    """Byte images of about 0.06, 0.5 and 12 megapixels, and how often to time each set."""

    def grey(paths):
        return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(paths)]

    yield "Caltech-101, 50 images", grey(data.glob("caltech101/*/*0007.jpg")), 3
    yield "Oxford, 8 first images", grey(data.glob("oxford/*/img1.png")), 3
    views = [image[:500, :750] for image in grey(data.glob("oxford/*/img[1246].png"))]
    mosaic = np.block([views[start::8] for start in range(8)])
    yield "Mosaic, 12 megapixels", [mosaic], 2


def pyhesaff_count(image):
    # Upright: its rotation mode is slower still.
    return len(pyhesaff.detect_feats_in_image(image)[0])


def opencv_count(image, most=0):
    return len(cv2.SIFT_create(most).detectAndCompute(image, None)[0])


def compared(images, peer, rounds):
    """Our and the peer's features and milliseconds an image."""
    # With no threshold, the budget alone decides.
    detector = covaria.detectors.HessianAffine(threshold=0)
    budgets = [peer(image) for image in images]

    def ours():
        return [
            len(covaria.extract(image, detector, "sift", max_features=budget))
            for image, budget in zip(images, budgets, strict=True)
        ]

    counts = ours()
    # OpenCV doubles the image, so it finds more in some. It then gets our count as its limit.
    limits = [(count,) if peer is opencv_count else () for count in counts]

    def theirs():
        return [peer(image, *limit) for image, limit in zip(images, limits, strict=True)]

    seconds = np.array(timing.best_times(ours, theirs, rounds=rounds))
    return np.mean(counts), np.mean(theirs()), *(seconds * 1e3 / len(images))


def rows():
    for name, images, rounds in image_sets(timing.data_folder()):
        for title, peer in [("pyhesaff", pyhesaff_count), ("OpenCV SIFT", opencv_count)]:
            count, peer_count, ours, theirs = compared(images, peer, rounds)
            counts = f"{count:,.0f} / {peer_count:,.0f}"
            yield name, title, counts, f"{ours:,.1f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}×"


def two_core_row():
    *_, (name, (image,), _) = image_sets(timing.data_folder())
    jobs = [lambda workers=workers: covaria.extract(image, workers=workers) for workers in (1, 2)]
    one, two = timing.best_times(*jobs, rounds=4, clock=time.perf_counter)
    return name, f"{one * 1e3:,.0f}", f"{two * 1e3:,.0f}", f"{one / two:.2f}×"


if __name__ == "__main__":
    timing.print_machine()
    header = ["Images", "Peer", "Features, ours / peer's", "Ours, ms", "Peer, ms", "Ratio"]
    timing.print_table(header, rows())
    timing.print_table(["Image", "One core, ms", "Two cores, ms", "Ratio"], [two_core_row()])

"""The data audit: duplicates and wrong labels.

Faults are planted with random seeds that the audit was not tuned on, and nothing was tuned on
`caltech256`. [Class similarity](classes.md) describes the collections; `signs` is 300 hand signs
before one background.
"""

import csv
import shutil
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.inputs.planting import CHANGES, planted_copies, planted_labels
from benchmarks.processes import in_new_process, peak_bytes
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import timed
from covaria.runtime.progress import silent
from covaria.taxonomy.audit.copies import find_originals
from covaria.taxonomy.audit.labels import FLAGGED_ABOVE, judge_labels
from covaria.taxonomy.audit.sketches import sketch

SEED = 200
COLLECTIONS = "caltech101", "caltech256", "signs", "cifar100"
MEASURES = "learned", "pooled"


def write_results(similarity):
    with TemporaryDirectory() as out:
        return covaria.write_results(similarity, out)


def covaria_pairs(folder):
    with TemporaryDirectory() as out:
        covaria.write_results(covaria.class_similarity(folder, "pooled"), out)
        with Path(out, "duplicates.csv").open() as file:
            return [(folder / row["a"], folder / row["b"]) for row in csv.DictReader(file)]


def plant_copies(name, folder):
    """Copy a collection to train/, and changed images to test/. Return each change's pairs."""
    shutil.copytree(data.collection(name), folder / "train", copy_function=shutil.copyfile)
    planted, files = defaultdict(set), sorted(folder.glob("train/*/*"))
    for change, file, image in planted_copies(files, min(100, len(files) // len(CHANGES)), SEED):
        copy = folder / "test" / file.parent.name / f"{file.stem}{file.suffix.lower()}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        image.save(copy, quality=90)
        planted[change].add(frozenset([file, copy]))
    return planted


def duplicates():
    """The share of planted copies that are found, against cleanvision and a perceptual hash.

    Copies lie in a test split, in their own classes. They are resized; recompressed at a quality of
    20 to 70; recoloured; mirrored; cropped to 70% of each side; turned by any angle; or cropped,
    mirrored, recoloured and recompressed at once. The hash is a 64-bit pHash of the image and its
    mirror image, within 8 bits.
    """
    methods = {
        "Covaria": covaria_pairs,
        "cleanvision": peers.cleaners.cleanvision_pairs,
        "Perceptual hash": peers.cleaners.hash_pairs,
    }

    def rows():
        for name in few(COLLECTIONS, 1):
            with TemporaryDirectory() as folder:
                planted = plant_copies(name, Path(folder))
                for title, method in methods.items():
                    found = set(map(frozenset, method(Path(folder))))
                    shares = (
                        f"{len(found & pairs) / len(pairs):.0%}" for pairs in planted.values()
                    )
                    across = sum(len({file.parent.name for file in pair}) > 1 for pair in found)
                    yield f"`{name}`", title, *shares, across

    changes = (change.__name__.title() for change in CHANGES)
    yield Table(["Set", "Method", *changes, "Pairs across classes"], rows())


def labels():
    """The ranking's average precision with 3% of the labels made wrong, against cleanlab.

    cleanlab gets the same vectors, and the best of three penalties for its logistic regression and
    of two scores.
    """
    from sklearn.metrics import average_precision_score as precision

    def row(name, measure):
        similarity = covaria.class_similarity(data.collection(name), measure)
        images, truth = similarity.comparison.for_images, similarity.collection.labels
        unit = images.original() / np.linalg.norm(images.original(), axis=1, keepdims=True)
        ours, theirs = [], defaultdict(list)
        for seed in few(range(SEED, SEED + (3 if len(truth) > 500 else 10)), 1):
            given, is_wrong = planted_labels(truth, 0.03, seed)
            found, seconds = timed(judge_labels, images.vectors, given, np.arange(len(given)))
            flagged = found.suspicion > FLAGGED_ABOVE
            shares = flagged.mean(), (flagged & is_wrong).mean()
            ours.append((precision(is_wrong, found.suspicion), seconds, *shares))
            for penalty in 1, 0.1, 0.01:
                rankings, seconds = timed(peers.cleaners.cleanlab_suspicion, unit, given, penalty)
                for score, ranking in enumerate(rankings):
                    theirs[penalty, score].append((precision(is_wrong, ranking), seconds))
        own, seconds, flagged, rightly = np.mean(ours, axis=0)
        peer, peer_seconds = max(tuple(np.mean(runs, axis=0)) for runs in theirs.values())
        unplanted = len(similarity.audit().flagged) / len(truth)
        return (
            *(f"`{name}`", f"`{measure}`", f"{own:.3f}", f"{peer:.3f}"),
            *(f"{seconds:.2f}", f"{peer_seconds:.2f}"),
            *(f"{share:.1%}" for share in (flagged, rightly, unplanted)),
        )

    header = ["Set", "Measure", "Covaria", "cleanlab", "Seconds, Covaria", "Seconds, cleanlab"]
    rows = (row(name, measure) for name in few(COLLECTIONS, 1) for measure in MEASURES)
    yield Table([*header, "Flagged", "Rightly", "Flagged with none planted"], rows)


def cost():
    """What the audit adds to a run: its sketches, its tests of copies, and its verdicts.

    Each likely pair costs a few milliseconds, so a set that is full of duplicates or look-alikes
    takes longer.
    """

    def row(name, measure):
        warm = covaria.class_similarity(data.collection("signs"), measure, per_class=8)
        warm.audit()
        similarity, seconds = timed(covaria.class_similarity, data.collection(name), measure)
        seconds += timed(write_results, similarity)[1]
        collection, sketches = similarity.collection, similarity.evidence.sketches
        images = [(warm.measure.read(path), (200, 200)) for path in collection.paths]
        audit = timed(lambda: [sketch(*image) for image in images])[1]
        audit += timed(find_originals, collection, sketches, 1, silent)[1]
        audit += timed(similarity.audit)[1]
        each, added = 1e3 * audit / len(images), audit / (seconds - audit)
        return f"`{name}`", f"`{measure}`", f"{each:.1f}", f"{added:.0%}"

    rows = (row(name, measure) for name in few(COLLECTIONS, 1) for measure in MEASURES)
    yield Table(["Set", "Measure", "ms an image", "Added"], rows)


def synthetic_set(count):
    """32 × 32 images of 100 classes. The last 1% are crops or turns of the first, held out."""
    random, labels = np.random.default_rng(SEED), np.arange(count) % 100
    looks, images = random.normal(0, 20, (100, 8, 8, 3)), np.empty((count, 32, 32, 3), np.uint8)
    for at, label in enumerate(labels):
        coarse = (looks[label] + random.normal(128, 45, (8, 8, 3))).clip(0, 255).astype(np.uint8)
        images[at] = Image.fromarray(coarse).resize((32, 32), Image.BICUBIC)
    for at in range(count // 100):
        image = Image.fromarray(images[at])
        crop = image.resize((32, 32), Image.BICUBIC, (7, 2, 30, 25))
        images[count - count // 100 + at] = crop if at % 2 else image.rotate(at, Image.BICUBIC)
    return np.split(images, [count - count // 100]), np.split(labels, [count - count // 100])


def one_size(count):
    (x_train, x_test), (y_train, y_test) = synthetic_set(count)
    covaria.class_similarity(x_train[:300], "pooled", labels=y_train[:300] % 3).audit()
    with TemporaryDirectory() as folder:
        file = Path(folder, "set.npz")
        np.savez(file, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
        similarity, describing = timed(covaria.class_similarity, file, "pooled")
        found, rest = timed(write_results, similarity)
    each = (f"{1e3 * seconds / count:.2f}" for seconds in (describing, rest))
    leaks = sum(pair.leak for pair in found.audit.duplicates)
    return f"{count:,}", *each, f"{peak_bytes() / 1e6:,.0f}", f"{leaks} of {len(x_test)}"


def scale():
    """Time and memory at 10,000 and 100,000 generated images of 32 × 32 pixels, with `pooled`.

    The last 1% are a test split of crops and turns of training images.
    """
    header = ["Images", "Describing, ms an image", "The rest", "Peak memory, MB", "Leaks found"]
    counts = sized((10_000, 100_000), (300,))
    yield Table(header, (in_new_process(one_size, count) for count in counts))


PARTS = [duplicates, labels, cost, scale]

"""The audit beside cleanlab, cleanvision and a perceptual hash, and its cost at scale.

python benchmarks/audit.py DATA WORK [labels] [duplicates] [cost] [scale] [classes]

The peers: pip install cleanlab cleanvision imagehash. The audit was tuned with other seeds,
and never on caltech256.
"""

import csv
import json
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image
from planting import CHANGES, planted_copies, planted_labels

import covaria
from covaria.taxonomy.audit.labels import FLAGGED_ABOVE, judge_labels
from covaria.taxonomy.audit.sketches import sketch

SEED = 200
HASH_BITS_APART = 8


def timed(function, *arguments, **named):
    start = time.process_time()
    result = function(*arguments, **named)
    return result, time.process_time() - start


def cleanlab_suspicion(vectors, labels, inverse_penalty):
    """Its documented recipe: out-of-sample probabilities of a logistic regression."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    model = LogisticRegression(C=inverse_penalty, max_iter=500)
    chances = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
    methods = "self_confidence", "normalized_margin"
    return [-get_label_quality_scores(labels, chances, method=method) for method in methods]


def labels(data, work):
    """3% of the labels made wrong. cleanlab gets the best of three penalties and two scores."""
    from sklearn.metrics import average_precision_score as precision

    print("set, measure, AP, cleanlab's, seconds, cleanlab's, flagged, rightly, with none planted")
    for name in "caltech101", "caltech256", "signs", "cifar100":
        for measure in "learned", "pooled":
            similarity = covaria.class_similarity(data / name, measure, cache=work / "cache")
            images, truth = similarity.comparison.for_images, similarity.collection.labels
            unit = images.original() / np.linalg.norm(images.original(), axis=1, keepdims=True)
            ours, theirs = [], defaultdict(list)
            for seed in range(SEED, SEED + (3 if len(truth) > 500 else 10)):
                given, is_wrong = planted_labels(truth, 0.03, seed)
                found, seconds = timed(judge_labels, images.vectors, given, np.arange(len(given)))
                flagged = found.suspicion > FLAGGED_ABOVE
                figures = flagged.mean(), (flagged & is_wrong).mean()
                ours.append((precision(is_wrong, found.suspicion), seconds, *figures))
                for penalty in 1, 10, 100:
                    rankings, seconds = timed(cleanlab_suspicion, unit, given, penalty)
                    for score, ranking in enumerate(rankings):
                        theirs[penalty, score].append((precision(is_wrong, ranking), seconds))
            own, seconds, flagged, rightly = np.mean(ours, axis=0)
            peer, peer_seconds = max(tuple(np.mean(runs, axis=0)) for runs in theirs.values())
            clean = len(similarity.audit().flagged) / len(truth)
            figures = f"{own:.3f}, {peer:.3f}, {seconds:.2f}, {peer_seconds:.2f}"
            print(f"{name}, {measure}, {figures}, {flagged:.1%}, {rightly:.1%}, {clean:.1%}")


def covaria_pairs(folder):
    covaria.write_results(covaria.class_similarity(folder, "pooled"), folder.with_name("result"))
    with (folder.with_name("result") / "duplicates.csv").open() as file:
        return [(folder / row["a"], folder / row["b"]) for row in csv.DictReader(file)]


def cleanvision_pairs(folder):
    from cleanvision import Imagelab

    kinds = "exact_duplicates", "near_duplicates"
    lab = Imagelab(filepaths=[str(file) for file in folder.glob("*/*/*")], verbose=False)
    lab.find_issues({kind: {} for kind in kinds}, n_jobs=1, verbose=False)
    groups = (group for kind in kinds for group in lab.info[kind]["sets"])
    return [pair for group in groups for pair in combinations(map(Path, group), 2)]


def hash_pairs(folder):
    """pHash of 64 bits, of each image and of its mirror image."""
    from imagehash import phash
    from PIL.ImageOps import mirror
    from scipy.spatial.distance import cdist

    files = sorted(folder.glob("*/*/*"))
    plain = [phash(Image.open(file)).hash.ravel() for file in files]
    mirrored = [phash(mirror(Image.open(file))).hash.ravel() for file in files]
    apart = 64 * np.minimum(cdist(plain, plain, "hamming"), cdist(plain, mirrored, "hamming"))
    return [(files[a], files[b]) for a, b in np.argwhere(np.triu(apart <= HASH_BITS_APART, 1))]


def duplicates(data, work):
    """Changed copies of training images, in a test split and in their own classes."""
    for name in "caltech101", "caltech256", "signs", "cifar100":
        folder = work / "planted"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(data / name, folder / "train", copy_function=shutil.copyfile)
        planted, files = {}, sorted(folder.glob("train/*/*"))
        each = min(100, len(files) // len(CHANGES))
        for change, file, image in planted_copies(files, each, SEED):
            copy = folder / "test" / file.parent.name / f"{file.stem}{file.suffix.lower()}"
            copy.parent.mkdir(parents=True, exist_ok=True)
            image.save(copy, quality=90)
            planted[frozenset([file, copy])] = change
        for method in covaria_pairs, cleanvision_pairs, hash_pairs:
            pairs = set(map(frozenset, method(folder)))
            found = Counter(change for pair, change in planted.items() if pair in pairs)
            counts = ", ".join(f"{kind} {found[kind]}" for kind in dict.fromkeys(planted.values()))
            across = sum(len({file.parent.name for file in pair}) > 1 for pair in pairs)
            print(f"{name}, {method.__name__}: of {each} each, {counts}; across classes {across}")


def cost(data, work):
    """The audit's CPU time, its sketches and its tests of copies included, beside the rest."""
    from covaria.taxonomy.audit.copies import find_originals

    for name in "caltech101", "signs", "cifar100":
        for measure in "pooled", "learned":
            warm = covaria.class_similarity(data / "signs", measure, per_class=8)
            warm.audit()
            similarity, seconds = timed(covaria.class_similarity, data / name, measure)
            seconds += timed(covaria.write_results, similarity, work / "result")[1]
            collection, sketches = similarity.collection, similarity.evidence.sketches
            images = [(warm.measure.read(path), (200, 200)) for path in collection.paths]
            audit = timed(lambda: [sketch(*image) for image in images])[1]  # noqa: B023
            audit += timed(find_originals, collection, sketches, 1, lambda *_: None)[1]
            audit += timed(similarity.audit)[1]
            print(f"{name}, {measure}: {seconds:.1f} s, of which the audit {audit:.2f} s", end="")
            print(f", so it adds {audit / (seconds - audit):.0%}")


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


def one_scale(count, measure, work):
    (x_train, x_test), (y_train, y_test) = synthetic_set(count)
    np.savez(work / "set.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    covaria.class_similarity(x_train[:300], measure, labels=y_train[:300] % 3).audit()
    similarity, describing = timed(covaria.class_similarity, work / "set.npz", measure)
    found, rest = timed(covaria.write_results, similarity, work / "result")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    each = f"{1e3 * describing / count:.2f} + {1e3 * rest / count:.2f} ms an image"
    print(f"{count:,} images, {measure}: {each}, {peak:.2f} GB; {found.audit.leaks[0]}")


def scale(data, work):
    """Each size in a process of its own, for its peak of memory. Takes about six minutes."""
    for count in 10_000, 100_000:
        subprocess.run([sys.executable, __file__, data, work, f"{count}:pooled"], check=True)


def classes(data, work):
    random, labels = np.random.default_rng(SEED), np.arange(50_000) % 5000
    vectors = random.normal(size=(5000, 128))[labels] + random.normal(size=(len(labels), 128))
    given, _ = planted_labels(labels, 0.03, SEED)
    similarity, seconds = timed(covaria.embedding_similarity, vectors, given)
    seconds += timed(covaria.write_results, similarity, work / "result")[1]
    figures = json.loads((work / "result/summary.json").read_text())["audit"]
    print(f"5,000 classes of 10 vectors: {seconds:.0f} s; {figures['flagged_labels']} flagged")


if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2]).absolute()
    work.mkdir(parents=True, exist_ok=True)
    parts = {part.__name__: part for part in (labels, duplicates, cost, scale, classes)}
    for part in sys.argv[3:] or parts:
        if ":" in part:
            one_scale(int(part.split(":")[0]), part.split(":")[1], work)
        else:
            parts[part](data, work)

"""Seeded fuzzing: any input gives a result or a `CovariaError`.

Under NUMBA_BOUNDSCHECK=1, a kernel's stray index fails too. COVARIA_FUZZ multiplies the rounds.
"""

import os
import re
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from pictures import blob, rotation, texture

import covaria
from covaria import CovariaError, Features, benchmark, taxonomy
from covaria.cli.oxford_flags import parse_flags
from covaria.descriptors.registry import DESCRIPTORS
from covaria.detectors.registry import DETECTORS
from covaria.sources.listing import read_pairs
from covaria.taxonomy.scoring.similarity_file import read_similarity

# Overflow on absurd numbers is no fault, as long as the outcome is sound.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TOKENS = [
    *(b"", b" ", b"\n", b"\r", b"\t", b",", b";", b":", b"(", b")", b"[", b'"', b"'", b"/", b"#"),
    *(b"0", b"-1", b"1", b"2", b"0.5", b"1e308", b"1e-320", b"nan", b"inf", b"9" * 30, b"1,5"),
    *(b"\0", b"\xff", "猫".encode(), b"\xef\xbb\xbf", b"cat", b"label", b"(" * 2000),
]


def attempts(count, most_refused=0.5):
    """For each seed, a context that gives a random generator and absorbs `CovariaError`."""
    seeds, refused = range(count * int(os.environ.get("COVARIA_FUZZ", "1"))), []

    @contextmanager
    def attempt(seed):
        try:
            yield np.random.default_rng(seed)
        except CovariaError as error:
            refused.append(error)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise

    yield from ((seed, attempt(seed)) for seed in seeds)
    assert len(refused) <= most_refused * len(seeds), f"too few inputs got through: {refused[0]}"


def mutated(data, random):
    parts = re.findall(rb"[\w.]{1,12}|.", data, re.DOTALL)
    for _ in range(random.integers(1, 4)):
        at, kind = random.integers(len(parts) + 1), random.integers(5)
        token = TOKENS[random.integers(len(TOKENS))]
        if kind == 0:
            del parts[at : at + random.choice([1, 3, 10**6])]
        elif kind == 1:
            parts[at:at] = parts[random.integers(at + 1) : at]
        else:
            parts[at : at + (kind > 2)] = [random.bytes(1) if kind == 4 else token]
    return b"".join(parts)


def features_file(format, path):
    found = Features.from_ellipses([[9, 8, 0.1, 0.01, 0.2]] * 2, (20, 20), descriptors=np.eye(2))
    covaria.write_features(path, found, format)


def archive(path):
    np.savez(path, vectors=np.eye(4), labels=list("aabb"))


def scores(path):
    return taxonomy.score_file(path, covaria.Costs(["cat", "dog"], 1 - np.eye(2)))


PARSERS = {
    "regions.npz": (covaria.read_features, partial(features_file, "npz")),
    "regions.oxford": (covaria.read_features, partial(features_file, "oxford")),
    "regions.oxford2": (covaria.read_features, partial(features_file, "oxford2")),
    "H1to2p": (benchmark.read_homography, "1 0.1 3\n0 1 4\n1e-4 0 1\n"),
    "tree.nwk": (covaria.read_reference, "((cat:1,'a dog':2)pets[note]:1,(ant,bee)90:0.5);"),
    "reference.csv": (covaria.read_reference, "class,category\ncat,a/pet\ndog,a/pet\nant,b\n"),
    "similarity.csv": (read_similarity, "class,cat,dog\ncat,1,0.2\ndog,0.2,1\n"),
    "predictions.csv": (scores, "y_true,y_pred\ncat,dog\ndog,dog\n"),
    "scores.csv": (scores, "y_true,cat,dog\ncat,0.2,0.8\ndog,0.5,0.5\ncat,1,0\n"),
    "vectors.csv": (taxonomy.read_embeddings, "label,x,y\na,1,2\na,2,1\nb,0,1\nb,3,0.5\n"),
    "vectors.npz": (taxonomy.read_embeddings, archive),
    "labels.csv": (taxonomy.read_collection, "path,label\nlabels.csv,a\nx,a\ny,b\nz,b\n"),
    "pairs.txt": (read_pairs, "a.jpg b.jpg\n# note\nb.jpg c.jpg\n"),
    "flags": (
        lambda path: parse_flags(path.read_bytes().decode("latin-1").split(" ")),
        "-hesaff -sift -i a.png -o1 a.txt -thres 500",
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_parsers(name, tmp_path):
    (read, sample), path = PARSERS[name], tmp_path / name
    path.write_text(sample) if isinstance(sample, str) else sample(path)
    read(path)
    clean = path.read_bytes()
    for _seed, attempt in attempts(100, most_refused=0.99):
        with attempt as random:
            path.write_bytes(mutated(clean, random))
            read(path)


def odd_image(random):
    shape = tuple(random.choice([1, 2, 3, 7, 16, 17, 31, 33, 48, 65, 90], 2))
    y, x = np.indices(shape)
    period = random.integers(1, 9)
    kinds = [
        lambda: random.random(shape),
        lambda: random.random(shape) < random.choice([0.01, 0.5]),
        lambda: (x // period + y // period) % 2,
        lambda: np.sin((x * random.normal() + y) / period) > 0,
        lambda: blob(shape, random.uniform(-3, shape[::-1]), random.uniform(0.5, 30, 2), period),
        lambda: texture(90, 90, period)[: shape[0], : shape[1]],
    ]
    image = kinds[random.integers(len(kinds))]() * random.choice([1, 1e-30, -3, 1e20])
    return np.asfortranarray(image) if period % 2 else image[::-1]


def odd_regions(random, size, descriptors=None):
    """Tiny, huge and needle-like regions, within the image and far outside it."""
    count = random.choice([0, 1, 2, 19]) if descriptors is None else len(descriptors)
    frames = np.zeros((count, 2, 3))
    for frame in frames:
        axes = 10 ** random.uniform(-1, 1.5, 2) * random.choice([1, 1, 1, 1, 1e-9, 1e4, 1e30])
        frame[:, :2] = rotation(random.normal()) * axes @ rotation(random.normal())
        frame[0, :2] *= random.choice([1, 1, 1, 1e-5])
        frame[:, 2] = random.uniform(-2, np.add(size, 2)) * random.choice([1, 1, 1, -9, 1e12])
    return Features(frames, random.random(count), size, descriptors)


def odd_descriptors(random, length):
    values = random.integers(
        random.choice([1, 2, 256]), size=(random.choice([0, 1, 2, 35]), length)
    )
    return values.astype(np.uint8) if random.integers(2) else values * random.choice([1e-25, 1e14])


@pytest.mark.parametrize("detector", DETECTORS)
def test_detectors(detector):
    for seed, attempt in attempts(15):
        with attempt as random:
            image, budget = odd_image(random), random.choice([None, 1, 50])
            mask = random.random(image.shape) < 0.5 if seed % 3 == 0 else None
            found = covaria.detect(image, detector, max_features=budget, mask=mask)
            assert len(found) <= (budget or np.inf)
            assert (np.abs(found.centres) <= max(image.shape) + 1).all()


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_descriptors(descriptor):
    for seed, attempt in attempts(15):
        with attempt as random:
            image = odd_image(random)
            regions = odd_regions(random, image.shape[::-1])
            described = covaria.describe(image, regions, descriptor, upright=seed % 2 == 0)
            assert len(described.descriptors) == len(regions)


def test_shape_adaptation_and_dense_descriptors():
    for _seed, attempt in attempts(30):
        with attempt as random:
            image = odd_image(random)
            assert np.isfinite(taxonomy.Pooled().vector(image)).all()
            regions = odd_regions(random, image.shape[::-1])
            assert len(covaria.adapt_shapes(image, regions)) <= len(regions)


def test_matching():
    for seed, attempt in attempts(100):
        with attempt as random:
            length, ratio = random.choice([1, 3, 5, 64, 129]), random.choice([1e-9, 0.8, 1])
            a, b = odd_descriptors(random, length), odd_descriptors(random, length)
            pairs = covaria.match(a, b, ratio=ratio if seed % 4 else None, mutual=seed % 2).pairs
            assert ((pairs >= 0) & (pairs < (len(a), len(b)))).all()
            assert covaria.association_counts([a, b], ratio)[0, 1] <= min(len(a), len(b))


def test_overlap_and_verification():
    for seed, attempt in attempts(40):
        with attempt as random:
            a, b = (odd_regions(random, (60, 40), random.random((20, 4))) for _ in range(2))
            b, protocol = a if seed % 2 else b, random.choice(["default", "oxford"])
            matches = covaria.match(a, b, ratio=None)
            model = random.choice(["affine", "homography", "fundamental"])
            assert len(covaria.verify(a, b, matches, model).matches) <= len(matches)
            homography = np.eye(3) + random.normal(size=(3, 3)) * random.choice([0, 1e-3, 1])
            assert not covaria.repeatability(a, b, homography, protocol).score > 1
            assert not covaria.matching_score(a, b, homography, protocol).score > 1

"""COLMAP through pycolmap, on one thread: its SIFT, its pipeline and its vocabulary tree.

This file also runs alone:

    covaria bench SCENES --out peers --detector benchmarks/peers/colmap.py:colmap_sift
"""

import numpy as np
import pycolmap

from covaria import Features
from covaria.features import RADIUS_PER_SIGMA
from covaria.files.folders import images_below
from covaria.imaging.reading import as_bytes

pycolmap.logging.minloglevel = pycolmap.logging.ERROR.value

ONE_THREAD = {"num_threads": 1}
# Affine regions of an image that is not doubled, with one orientation each.
AFFINE = {"estimate_affine_shape": True, "first_octave": 0, "max_num_orientations": 1}

_SIFT_LENGTH = 128
_SIGNATURE_BITS = 64
_SAMPLES_A_WORD = 12


def colmap_sift(grey):
    """An extractor: COLMAP's SIFT at its defaults, of an image in 0..1."""
    return features(as_bytes(grey))


def extract(image, **sift):
    """A byte image's keypoints and descriptors, as pycolmap returns them."""
    options = pycolmap.FeatureExtractionOptions(sift=sift, use_gpu=False, **ONE_THREAD)
    extractor = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu)
    return extractor.extract_from_uint8_array(image)


def keypoints(image):
    return extract(image)[0]


def features(image, **sift):
    points, descriptors = extract(image, **sift)
    frames = np.array([[k.a11, k.a12, k.x, k.a21, k.a22, k.y] for k in points]).reshape(-1, 2, 3)
    frames[:, :, :2] *= RADIUS_PER_SIGMA
    frames[:, :, 2] -= 0.5  # COLMAP's first pixel has its centre at (0.5, 0.5).
    return Features(frames, np.zeros(len(frames)), image.shape[::-1], np.array(descriptors.data))


def largest_features(image, budget, **sift):
    """COLMAP's own limit keeps whole levels from the coarsest, so it may be passed."""
    found = features(image, max_num_features=budget, **sift)
    return found[np.argsort(-found.radii, kind="stable")[:budget]]


def fill_database(database, root, paths=None):
    """Extract some of the images below a folder, by default all."""
    names = [path.relative_to(root).as_posix() for path in paths or images_below(root)]
    pycolmap.extract_features(
        database, root, names, extraction_options=ONE_THREAD, device=pycolmap.Device.cpu
    )


def match_all(database):
    pycolmap.match_exhaustive(database, ONE_THREAD)


def map_images(database, root, models):
    pycolmap.incremental_mapping(database, root, models, ONE_THREAD)


def largest_model(models):
    found = [pycolmap.Reconstruction(folder) for folder in models.iterdir()]
    return max(found, key=lambda model: model.num_reg_images())


def learn_tree(database, tree, words):
    """Write a vocabulary tree, learned from a sample of the database's descriptors."""
    with pycolmap.Database.open(database) as tables:
        rows = [tables.read_descriptors(image.image_id).data for image in tables.read_all_images()]
    sample = np.random.default_rng(0).permutation(np.concatenate(rows))[: _SAMPLES_A_WORD * words]
    index = pycolmap.VisualIndex.create(_SIFT_LENGTH, _SIGNATURE_BITS)
    # Far fewer iterations than COLMAP's default of 3 × 100, which would only slow it.
    options = index.BuildOptions(
        num_visual_words=words, num_iterations=3, num_rounds=1, **ONE_THREAD
    )
    kind = pycolmap.FeatureExtractorType.SIFT
    index.build(options, pycolmap.FeatureDescriptorsFloat(kind, sample.astype(np.float32)))
    index.write(tree)


def rank_by_tree(database, tree, queries, verified):
    """For each query's name, the names of the other images, best first. It indexes them anew."""
    with pycolmap.Database.open(database) as tables:
        names = {image.image_id: image.name for image in tables.read_all_images()}
        numbers = {name: number for number, name in names.items()}
        options = pycolmap.VocabTreePairingOptions(
            vocab_tree_path=tree,
            num_images=len(names),
            num_images_after_verification=verified,
            **ONE_THREAD,
        )
        wanted = [numbers[query] for query in queries]
        pairs = pycolmap.VocabTreePairGenerator(options, tables, wanted).all_pairs()
    return [[names[b] for a, b in pairs if a == query] for query in wanted]


def match_by_tree(database, tree, queries):
    """Match and verify each query with the images that the tree finds for it."""
    listed = tree.with_name("queries.txt")
    listed.write_text("\n".join(queries))
    pairing = {"vocab_tree_path": tree, "match_list_path": listed, **ONE_THREAD}
    pycolmap.match_vocabtree(database, ONE_THREAD, pairing)

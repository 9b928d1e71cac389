"""Image search: accuracy, speed beside COLMAP's vocabulary tree, and growth to 100,000 images.

Run: python benchmarks/search.py accuracy colmap scale

The queries of odd-numbered buildings chose the settings. The even-numbered ones are held out.
"""

import json
import re
import time
from pathlib import Path

import numpy as np
import timing

BUILDINGS = timing.data_folder() / "search" / "buildings"
TRUTH = {
    BUILDINGS / query: {Path(name).name for name in names}
    for query, names in json.loads((BUILDINGS / "truth.json").read_text()).items()
}
IS_HELD_OUT = np.array([int(re.findall(r"\d+", query.name)[0]) % 2 == 0 for query in TRUTH])


def average_precision(names, right):
    ranks = [rank for rank, name in enumerate(names, 1) if name in right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(right)


def mean_precisions(rankings):
    """Of the held-out queries, and of all."""
    each = np.array(list(map(average_precision, rankings, TRUTH.values())))
    return f"{each[IS_HELD_OUT].mean():.3f}", f"{each.mean():.3f}"


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def colmap_tree(work, images, queries, words=16_384):
    """Rankings without and with COLMAP's verification, and the seconds of each step."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    path, seconds = work / "colmap.db", {}
    for step, paths in ("extract", images), ("extract queries", queries):
        names = [image.relative_to(BUILDINGS).as_posix() for image in paths]
        options = {"extraction_options": {"num_threads": 1}, "device": pycolmap.Device.cpu}
        _, seconds[step] = timed(pycolmap.extract_features, path, BUILDINGS, names, **options)
    database = pycolmap.Database.open(path)
    files = {image.image_id: BUILDINGS / image.name for image in database.read_all_images()}
    numbers = {file: number for number, file in files.items()}

    rows = np.concatenate([database.read_descriptors(numbers[image]).data for image in images])
    rows = np.random.default_rng(0).permutation(rows)[: 12 * words].astype(np.float32)
    sample = pycolmap.FeatureDescriptorsFloat(pycolmap.FeatureExtractorType.SIFT, rows)
    # As few samples and iterations as Covaria takes. COLMAP's defaults take 100 times as long.
    quick = {"num_iterations": 3, "num_rounds": 1, "num_threads": 1}
    tree = pycolmap.VisualIndex.create(128, 64)
    options = pycolmap.VisualIndex.BuildOptions(num_visual_words=words, **quick)
    _, seconds["learn"] = timed(tree.build, options, sample)
    tree.write(work / "tree.bin")

    def ranked(wanted, verified):
        options = pycolmap.VocabTreePairingOptions(
            vocab_tree_path=work / "tree.bin",
            num_images=len(files),
            num_images_after_verification=verified,
            num_threads=1,
        )
        ids = [numbers[query] for query in wanted]
        pairs = pycolmap.VocabTreePairGenerator(options, database, ids).all_pairs()
        return [[files[b].name for a, b in pairs if a == at and files[b] in images] for at in ids]

    # The generator indexes every image anew, the queries too, so a run of one query measures that.
    _, indexing = timed(ranked, queries[:1], 0)
    seconds["index"] = indexing * len(images) / len(files)
    plain, total = timed(ranked, queries, 0)
    seconds["query"] = total - indexing
    verified, total = timed(ranked, queries, 20)
    seconds["verified query"] = total - indexing
    database.close()
    return plain, verified, seconds

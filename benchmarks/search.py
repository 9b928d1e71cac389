"""Image search: accuracy, speed beside COLMAP's vocabulary tree, and growth to 100,000 images.

Run: python benchmarks/search.py accuracy colmap scale

The queries of odd-numbered buildings chose the constants. The even-numbered ones are held out,
though their failures led to query expansion and to ranking unverified hits by their support.
"""

import json
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import timing

# isort: split
import numpy as np
from PIL import Image

import covaria
from covaria.search.segments import Segment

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
    # Far fewer iterations than COLMAP's default of 3 × 100, which would only slow it.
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


def other_images():
    """3,000 images of other things."""
    names = "caltech101", "caltech256", "signs", "cifar100"
    folders = (sorted((timing.data_folder() / name).glob("*/*.*")) for name in names)
    return [path for folder in folders for path in folder][:3000]


def with_others(work):
    """The saved index of the buildings among the other images."""
    path = work / "mixed.index"
    if not path.exists():
        covaria.ImageIndex().add([BUILDINGS / "db", *other_images()], save_to=path)
    return covaria.ImageIndex.load(path)


def cropped(image):
    width, height = image.size
    return image.crop((width // 4, height // 4, 3 * width // 4, 3 * height // 4))


def turned(image):
    return image.rotate(125, Image.Resampling.BICUBIC, expand=True)


def tilted(image):
    """As a plane looks from 60° to one side."""
    return image.resize((image.width // 2, image.height), Image.Resampling.LANCZOS)


def scores(index, change=Image.Image.copy):
    """Both mean average precisions, and the right and the wrong hits that are verified."""
    results = [index.search(change(Image.open(query)), top=10) for query in TRUTH]
    is_right = [
        hit.path.name in right
        for hits, right in zip(results, TRUTH.values(), strict=True)
        for hit in hits
        if hit.verified
    ]
    precisions = mean_precisions([hit.path.name for hit in hits] for hits in results)
    return *precisions, sum(is_right), is_right.count(False)


def accuracy(work):
    def rows():
        alone = covaria.ImageIndex.build(BUILDINGS / "db")
        yield "Buildings", "As they are", *scores(alone)
        grown = covaria.ImageIndex()
        for image in sorted((BUILDINGS / "db").iterdir()):
            grown.add(image)
        yield "Buildings, added one by one", "As they are", *scores(grown)
        mixed = with_others(work)
        yield "With 3,000 others", "As they are", *scores(mixed)
        for change in cropped, turned, tilted:
            yield "With 3,000 others", change.__name__.title(), *scores(mixed, change)

    header = "Index", "Queries", "mAP, held out", "mAP, all", "Right, verified", "Wrong, verified"
    timing.print_table(header, rows())

    # With the right images passed over, each query is one for an object that is not there.
    index = with_others(work)
    wrong = [
        hit.verified
        for query, right in TRUTH.items()
        for hit in index.search(query, top=103)
        if hit.path.name not in right
    ]
    print(f"\nOf the {len(wrong):,} most similar wrong images, {sum(wrong)} are verified.")


def colmap(work):
    images, queries = sorted((BUILDINGS / "db").iterdir()), list(TRUTH)
    covaria.ImageIndex.build(images[:3]).search(queries[0])  # loads the kernels
    index, building = timed(covaria.ImageIndex().add, images, save_to=work / "buildings.index")
    results, searching = timed(lambda: [index.search(query, top=10) for query in queries])
    ours = [[hit.name for hit in hits] for hits in results]
    plain, verified, seconds = colmap_tree(work, images, queries)
    theirs = seconds["extract"] + seconds["learn"] + seconds["index"]
    rows = [
        ("Covaria", ours, building, searching),
        ("COLMAP", plain, theirs, seconds["extract queries"] + seconds["query"]),
        (
            "COLMAP, verifying 20",
            verified,
            theirs,
            seconds["extract queries"] + seconds["verified query"],
        ),
    ]
    timing.print_table(
        ["Method", "mAP, held out", "mAP, all", "Build, s", "Query, ms"],
        [
            (name, *mean_precisions(ranked), f"{build:.1f}", f"{query / len(queries) * 1e3:.0f}")
            for name, ranked, build, query in rows
        ],
    )


def perturbed(image, number, random):
    """A stored image under a new name, with a quarter of its residuals' signs flipped.

    A building's copy gets new signs altogether. Its words still lengthen the lists that the
    queries read, but it is no right answer.
    """

    def flips(like):
        first, second = (random.bytes(like.nbytes) for _ in range(2))
        bits = np.frombuffer(first, like.dtype)
        if "buildings" not in image.entry.name:
            bits = bits & np.frombuffer(second, like.dtype)
        return bits.reshape(like.shape)

    regions = image.regions.copy()
    regions["signs"] ^= flips(regions["signs"])
    if "buildings" in image.entry.name:
        regions["centre"] = random.permutation(regions["centre"])
    signatures = image.bag.signatures ^ flips(image.bag.signatures)
    entry = image.entry._replace(name=f"copies/{number}.jpg", path=f"/copies/{number}.jpg")
    return image._replace(
        entry=entry, bag=image.bag._replace(signatures=signatures), regions=regions
    )


def scale(work, counts=(10_000, 100_000)):
    """Fill the index with perturbed copies of those stored images that have all 1,000 regions."""
    index, path, random = with_others(work), work / "large.index", np.random.default_rng(0)
    stored = [image for segment in index._contents.segments for image in segment]
    full = [image for image in stored if len(image.regions) == 1000]
    options = index.options

    def rows():
        for count in counts:
            while len(index) < count:
                numbers = range(len(index), min(len(index) + 2048, count))
                segment = Segment.of(perturbed(full[at % len(full)], at, random) for at in numbers)
                segments = *index._contents.segments, segment
                index._contents = replace(index._contents, segments=segments)
                index.save(path)
            loaded, loading = timed(covaria.ImageIndex.load, path)
            ranked = [[hit.path.name for hit in loaded.search(query, top=10)] for query in TRUTH]
            extraction, search = timing.best_times(
                lambda: [covaria.extract(query, **options) for query in TRUTH],
                lambda loaded=loaded: [loaded.search(query) for query in TRUTH],
                rounds=2,
            )
            times = (f"{seconds / len(TRUTH) * 1e3:.1f}" for seconds in (search, extraction))
            size = f"{path.stat().st_size / count / 1e3:.1f}"
            yield f"{count:,}", size, f"{loading:.2f}", *times, *mean_precisions(ranked)

    header = "Images", "kB an image", "Load, s", "Query, ms", "Its extraction, ms"
    timing.print_table([*header, "mAP, held out", "mAP, all"], rows())


def main():
    timing.print_machine()
    parts = {part.__name__: part for part in (accuracy, colmap, scale)}
    with TemporaryDirectory() as work:
        for name in sys.argv[1:] or parts:
            parts[name](Path(work))


if __name__ == "__main__":
    main()

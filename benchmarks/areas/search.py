"""Image search.

The data are KTH's 149 photographs of 50 buildings, with 50 queries. mAP is the mean average
precision of the first ten hits.

Covaria's ranking was chosen on these same queries, so none is held out. One of them, a façade under
very different light, moves the figure by up to 0.016.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.settings import few, sized, work_folder
from benchmarks.tables import Table
from benchmarks.timing import best_times, timed
from covaria.search.segments import Segment

TOP = 10


def buildings():
    return data.path("search/buildings")


@cache
def truth():
    """Each query's path, and the names of its right images."""
    listed = few(json.loads((buildings() / "truth.json").read_text()).items(), 4)
    return {buildings() / query: {Path(name).name for name in names} for query, names in listed}


def photographs():
    """All of them: each shows the building of some query."""
    return sorted(buildings() / "db" / name for names in truth().values() for name in names)


def mean_average_precision(rankings):
    """From each query's names, best first."""

    def average_precision(names, right):
        ranks = [rank for rank, name in enumerate(names[:TOP], 1) if name in right]
        return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(right)

    return f"{np.mean(list(map(average_precision, rankings, truth().values()))):.3f}"


def names_of(results):
    return [[hit.path.name for hit in hits] for hits in results]


def by_colmap(folder):
    """Without and with its verification: a title, the rankings, and the seconds of both steps."""
    database, tree = folder / "colmap.db", folder / "tree.bin"
    images, queries = photographs(), [path.relative_to(buildings()).as_posix() for path in truth()]
    _, extracting = timed(peers.colmap.fill_database, database, buildings(), images)
    _, learning = timed(peers.colmap.learn_tree, database, tree, sized(16_384, 256))
    _, extracting_queries = timed(peers.colmap.fill_database, database, buildings(), list(truth()))
    # Each call indexes every image anew, the queries too, so a run of one query measures that.
    _, indexing = timed(peers.colmap.rank_by_tree, database, tree, queries[:1], 0)
    building = extracting + learning + indexing * len(images) / (len(images) + len(queries))
    for title, verified in ("COLMAP's vocabulary tree", 0), ("The same, verifying 20 images", 20):
        ranked, seconds = timed(peers.colmap.rank_by_tree, database, tree, queries, verified)
        names = [[Path(name).name for name in each if name not in queries] for each in ranked]
        yield title, names, building, extracting_queries + seconds - indexing


def colmap():
    """Accuracy and time from files, against COLMAP's vocabulary tree.

    COLMAP has its own SIFT, and 16,384 words learned from the same photographs. Learning them is
    part of its time to build, as it is of Covaria's.
    """
    images, queries = photographs(), list(truth())
    covaria.ImageIndex.build(images[:3]).search(queries[0])  # loads the kernels
    with TemporaryDirectory() as name:
        index, building = timed(covaria.ImageIndex().add, images, save_to=Path(name, "a.index"))
        results, searching = timed(lambda: [index.search(query, top=TOP) for query in queries])
        runs = [("Covaria", names_of(results), building, searching), *by_colmap(Path(name))]
    rows = (
        (title, mean_average_precision(ranked), f"{build:.1f}", f"{query / len(queries) * 1e3:.0f}")
        for title, ranked, build, query in runs
    )
    yield Table(["Method", "mAP", "Build, s", "Query, ms"], rows)


def with_others():
    """An index of the buildings among 3,000 images of other things."""
    names = "caltech101", "caltech256", "signs", "cifar100"
    others = [path for name in names for path in data.files(f"{name}/*/*.*")][: sized(3000, 10)]
    return covaria.ImageIndex().add([*photographs(), *others])


def cropped(image):
    width, height = image.size
    return image.crop((width // 4, height // 4, 3 * width // 4, 3 * height // 4))


def turned(image):
    return image.rotate(125, Image.Resampling.BICUBIC, expand=True)


def tilted(image):
    """As a plane looks from 60° to one side."""
    return image.resize((image.width // 2, image.height), Image.Resampling.LANCZOS)


def accuracy():
    """Accuracy among other images, and with changed queries.

    The other images are from Caltech 101 and 256, CIFAR-100 and a set of hand signs. A thousand
    more buildings would be harder. With its right images passed over, each query is also one for an
    object that is not there: the second table counts how many hits are verified then.
    """

    def scores(index, change=Image.Image.copy):
        results = [index.search(change(Image.open(query)), top=TOP) for query in truth()]
        is_right = [
            hit.path.name in right
            for hits, right in zip(results, truth().values(), strict=True)
            for hit in hits
            if hit.verified
        ]
        return mean_average_precision(names_of(results)), sum(is_right), is_right.count(False)

    grown, mixed = covaria.ImageIndex(), with_others()
    for image in photographs():
        grown.add(image)
    changes = {
        "As they are": Image.Image.copy,
        "The middle quarter": cropped,
        "Turned by 125°": turned,
        "Squeezed to half the width": tilted,
    }
    rows = [
        ("The buildings", "As they are", *scores(covaria.ImageIndex.build(photographs()))),
        ("The buildings, added one by one", "As they are", *scores(grown)),
        *(("With 3,000 others", title, *scores(mixed, one)) for title, one in changes.items()),
    ]
    yield Table(["Index", "Queries", "mAP", "Right, verified", "Wrong, verified"], rows)

    wrong = [
        hit.verified
        for query, right in truth().items()
        for hit in mixed.search(query, top=100 + len(right))
        if hit.path.name not in right
    ]
    yield Table(["The most similar wrong images", "Verified"], [(f"{len(wrong):,}", sum(wrong))])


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


def scale():
    """Size and speed at 10,000 and 100,000 images.

    The indexes are filled with perturbed copies of stored features, not with extracted photographs,
    so they say nothing of accuracy. A query with no clear hit verifies the whole shortlist, which
    takes longer.
    """
    index, random = with_others(), np.random.default_rng(0)
    stored = [image for segment in index._contents.segments for image in segment]
    full = [image for image in stored if len(image.regions) == index.options["max_features"]]

    def row(count, path):
        while len(index) < count:
            numbers = range(len(index), min(len(index) + 2048, count))
            segment = Segment.of(perturbed(full[at % len(full)], at, random) for at in numbers)
            segments = *index._contents.segments, segment
            index._contents = replace(index._contents, segments=segments)
            index.save(path)
        loaded, loading = timed(covaria.ImageIndex.load, path)
        times = best_times(
            lambda: [loaded.search(query) for query in truth()],
            lambda: [covaria.extract(query, **index.options) for query in truth()],
            rounds=2,
        )
        each = (f"{seconds / len(truth()) * 1e3:.0f}" for seconds in times)
        return f"{count:,}", f"{path.stat().st_size / count / 1e3:.0f}", f"{loading:.2f}", *each

    header = "Images", "kB an image", "Loading, s", "Query, ms", "Its extraction, ms"
    with TemporaryDirectory(dir=work_folder()) as folder:
        counts = sized((10_000, 100_000), (50,))
        yield Table(header, (row(count, Path(folder, "large.index")) for count in counts))


PARTS = [colmap, accuracy, scale]

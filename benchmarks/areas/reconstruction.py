"""Reconstruction, and matching many images.

The peer is pycolmap with its defaults. Both run on one thread, once each.
"""

import time
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.transform import Rotation

import covaria
from benchmarks import peers
from benchmarks.areas.pairs import areas_under_curve
from benchmarks.inputs import data
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import StageClock, timed
from covaria.benchmark.pairs.cameras import Camera, CameraPair
from covaria.files.folders import images_below

STRONG_PAIR = 50  # verified matches
QUERY_STRIDE = 20  # COLMAP's tree is asked for every twentieth image only.
MEASURES = ["To database, s", "To model, s", "Images placed", "Points", "Reprojection, px"]
MEASURES += ["AUC at 1°", "AUC at 5°", "AUC at 20°"]
_SUMMED = 4  # Over scenes the first so many measures add up, and the rest are averaged.


def scene_folders():
    return [
        data.scene(name) for name in sized(data.TUNED_SCENES + data.HELD_OUT_SCENES, ["temple"])
    ]


def pose_errors(scene, model):
    """For all pairs, the larger of the errors of rotation and direction. 180° if not placed."""
    listed = data.cameras(scene.name)
    truth = {name: Camera(one["K"], one["R"], one["t"]) for name, one in listed.items()}
    poses = {image.name: image.cam_from_world() for image in model.images.values()}
    for a, b in combinations(truth, 2):
        if a not in poses or b not in poses:
            yield 180.0
            continue
        true, found = CameraPair(truth[a], truth[b]), poses[b] * poses[a].inverse()
        turn = Rotation.from_matrix(found.rotation.matrix().T @ true.rotation).magnitude()
        across = np.linalg.norm(np.cross(found.translation, true.translation))
        yield np.degrees(max(turn, np.arctan2(across, abs(found.translation @ true.translation))))


def model_figures(scene, models):
    model = peers.colmap.largest_model(models)
    sizes = model.num_reg_images(), model.num_points3D()
    areas = areas_under_curve(list(pose_errors(scene, model)))
    return *sizes, model.compute_mean_reprojection_error(), *areas


def by_colmap(scene):
    """The figures of `MEASURES`."""
    with TemporaryDirectory() as folder:
        database, models = Path(folder, "database.db"), Path(folder, "sparse")
        _, extracting = timed(peers.colmap.fill_database, database, scene)
        _, matching = timed(peers.colmap.match_all, database)
        _, mapping = timed(peers.colmap.map_images, database, scene, models)
        return extracting + matching, extracting + matching + mapping, *model_figures(scene, models)


def by_covaria(scene, **options):
    """The figures of `MEASURES`."""
    with TemporaryDirectory() as folder:
        stages, start = StageClock(), time.process_time()
        _, seconds = timed(covaria.reconstruct, scene, folder, progress=stages, **options)
        to_database = stages.first["Placing images"] - start
        return to_database, seconds, *model_figures(scene, Path(folder, "sparse"))


def load_kernels():
    with TemporaryDirectory() as folder:
        images = images_below(data.scene("temple"))[:4]
        covaria.extract_files(images, Path(folder, "a.db"), pairing=covaria.Pairing())


def cells(figures):
    specs = ".1f", ".1f", ".0f", ",.0f", ".2f", ".1f", ".1f", ".1f"
    return list(map(format, figures, specs))


def totals(each):
    return [*np.sum(each, axis=0)[:_SUMMED], *np.mean(each, axis=0)[_SUMMED:]]


def scenes():
    """From photographs to a verified database and to a model, in five scenes.

    Covaria's time to a model includes the undistorted images and the report. The pose AUC is over
    all pairs of a scene's images, against its true cameras, and neither program is given
    intrinsics. Covaria's settings were chosen on the first three scenes.
    """
    load_kernels()
    runs = {"COLMAP": [], "Covaria": []}

    def rows():
        for scene in scene_folders():
            title = f"{scene.name}, {len(images_below(scene))} images"
            for method, run in ("COLMAP", by_colmap), ("Covaria", by_covaria):
                runs[method].append(run(scene))
                yield title, method, *cells(runs[method][-1])
        for method, each in runs.items():
            yield "All", method, *cells(totals(each))

    yield Table(["Scene", "Method", *MEASURES], rows())


def options():
    """`reconstruct` with other options, over the same five scenes."""
    load_kernels()
    tried = {
        "`--mapper global`": {"mapper": "global"},
        "`--max-features 4096`": {"extraction": covaria.Extraction(max_features=4096)},
    }
    rows = (
        (title, *cells(totals([by_covaria(scene, **chosen) for scene in scene_folders()])))
        for title, chosen in tried.items()
    )
    yield Table(["Option", *MEASURES], rows)


def matched(images, **pairing):
    """The number of verified matches of each pair of names that was tried."""
    with TemporaryDirectory() as folder:
        database = Path(folder, "pairs.db")
        return covaria.extract_files(images, database, pairing=covaria.Pairing(**pairing)).matches


def colmap_tree_seconds(images, folder):
    """To extract, to index, and at least to match. Users download a tree, so that is not timed."""
    database, tree = folder / "database.db", folder / "tree.bin"
    _, extracting = timed(peers.colmap.fill_database, database, images)
    peers.colmap.learn_tree(database, tree, sized(16_384, 256))
    names = sorted(path.name for path in images.iterdir())
    queries = names[::QUERY_STRIDE]
    _, indexing = timed(peers.colmap.match_by_tree, database, tree, names[3:4])
    _, sample = timed(peers.colmap.match_by_tree, database, tree, queries)
    # If every pair were found from both its images, and matched once, it would take half.
    return extracting, indexing, (sample - indexing) * len(names) / len(queries) / 2


def mixed():
    """`--select similar` on the scenes' 72 images among 1,000 of Caltech-101.

    The selection's settings were chosen on this mix. A strong pair has 50 or more verified matches
    when all pairs of its scene are tried. COLMAP has a vocabulary tree of 16,384 words. Its
    matching is timed for every twentieth image, scaled up, and halved in case each pair is found
    from both its images, so its time is a lower bound.
    """

    def mixed_name(path):
        return f"{path.parent.name}-{path.name}"

    strong = {
        (mixed_name(scene / a), mixed_name(scene / b))
        for scene in scene_folders()
        for (a, b), count in matched(scene).items()
        if count >= STRONG_PAIR
    }
    with TemporaryDirectory() as name:
        images = Path(name, "images")
        images.mkdir()
        for folder in (*scene_folders(), data.collection("caltech101")):
            for path in images_below(folder):
                (images / mixed_name(path)).symlink_to(path)
        found, seconds = timed(matched, images, select="similar")
        steps = colmap_tree_seconds(images, Path(name))

    def is_connected(scene):
        groups = DisjointSet(map(mixed_name, images_below(scene)))
        for (a, b), count in found.items():
            if count and a in groups and b in groups:
                groups.merge(a, b)
        return groups.n_subsets == 1

    most = max(Counter(name for pair in found for name in pair).values())
    rows = [
        ("Pairs tried", f"{len(found):,}, at most {most} an image"),
        ("Strong pairs kept", f"{sum(bool(found.get(pair)) for pair in strong)} of {len(strong)}"),
        ("Scenes left connected", sum(map(is_connected, scene_folders()))),
        ("Covaria, from files to the verified database, s", f"{seconds:.0f}"),
        ("COLMAP: extracting + indexing + matching, s", " + ".join(f"{s:.0f}" for s in steps)),
        ("Ratio", f"{sum(steps) / seconds:.0f}×"),
    ]
    yield Table(["Figure", "Value"], rows)


def stores():
    """The time for a pair of `extract --match`, into COLMAP's database and into hloc's files."""

    def milliseconds_a_pair(images, regions, suffix):
        stages, extraction = StageClock(), covaria.Extraction(max_features=regions)
        with TemporaryDirectory() as folder:
            done = covaria.extract_files(
                images,
                Path(folder, f"store{suffix}"),
                extraction=extraction,
                pairing=covaria.Pairing(),
                progress=stages,
            )
            seconds = time.process_time() - stages.last["Describing images"]
        return f"{seconds / len(done.matches) * 1e3:.2f}"

    def row(images, regions):
        times = (milliseconds_a_pair(images, regions, suffix) for suffix in (".db", ".h5"))
        return len(images), regions, *times

    small, large = (
        few(data.files("caltech101/*/image_000[12].jpg")),
        data.files("oxford/wall/*.png"),
    )
    row(large[:2], 100)  # loads the kernels and the libraries
    rows = row(small, 100), row(few(large), 8192)
    yield Table(["Images", "Regions an image", "COLMAP, ms a pair", "hloc, ms a pair"], rows)


PARTS = [scenes, options, mixed, stores]

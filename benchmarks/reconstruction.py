"""Covaria against pycolmap's defaults, from photographs to a verified database and to a model.

    reconstruction.py scenes SCENES WORK     each folder of SCENES has images and a cameras.json
    reconstruction.py mixed SCENES WORK OTHERS    those images among all that lie below OTHERS

Times are CPU seconds on one thread. COLMAP's results are kept in WORK, and used again.
"""

import argparse
import json
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pycolmap
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.transform import Rotation

import covaria
from covaria.benchmark.pairs.cameras import Camera, CameraPair
from covaria.files.folders import images_below

ONE_THREAD = {"num_threads": 1}
AUC_LIMITS = 1, 5, 20  # degrees
STRONG_PAIR = 50  # verified matches
QUERY_STRIDE = 20  # COLMAP's tree is asked for every twentieth image only.


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def pose_errors(scene, model):
    """For all pairs, the larger of the errors of rotation and direction. 180° if not placed."""
    listed = json.loads((scene / "cameras.json").read_text())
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


def quality(scene, models):
    found = [pycolmap.Reconstruction(folder) for folder in models.iterdir()]
    model = max(found, key=lambda one: one.num_reg_images())
    errors = np.array(list(pose_errors(scene, model)))
    areas = [100 * np.clip(1 - errors / limit, 0, 1).mean() for limit in AUC_LIMITS]
    sizes = model.num_reg_images(), model.num_points3D()
    return [*sizes, model.compute_mean_reprojection_error(), *areas]


def colmap_extract(database, images):
    names = [path.relative_to(images).as_posix() for path in images_below(images)]
    pycolmap.extract_features(database, images, names, extraction_options=ONE_THREAD)


def colmap_scene(scene, folder):
    times, database = folder / "times.json", folder / "database.db"
    if not times.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        steps = {
            "extract": lambda: colmap_extract(database, scene),
            "match": lambda: pycolmap.match_exhaustive(database, ONE_THREAD),
            "map": lambda: pycolmap.incremental_mapping(
                database, scene, folder / "sparse", ONE_THREAD
            ),
        }
        times.write_text(json.dumps({name: timed(step)[0] for name, step in steps.items()}))
    spent = json.loads(times.read_text())
    to_database = spent["extract"] + spent["match"]
    return [to_database, to_database + spent["map"], *quality(scene, folder / "sparse")]


def covaria_scene(scene, folder, mapper, max_features):
    reached = {}
    shutil.rmtree(folder, ignore_errors=True)
    start = time.process_time()
    covaria.reconstruct(
        scene,
        folder,
        mapper=mapper,
        extraction=covaria.Extraction(max_features=max_features),
        progress=lambda stage, *_: reached.setdefault(stage, time.process_time()),
    )
    times = reached["Placing images"] - start, time.process_time() - start
    return [*times, *quality(scene, folder / "sparse")]


def compare_scenes(scenes, work, mappers, max_features):
    covaria_scene(
        min(scenes, key=lambda one: len(images_below(one))), work / "warm", mappers[0], 1100
    )
    print("| Scene | Method | To database | To model | Images | Points | Error | AUC 1°, 5°, 20° |")

    def show(scene, method, row):
        cells = "{:.1f} | {:.1f} | {:.0f} | {:.0f} | {:.2f} | {:.1f}, {:.1f}, {:.1f}".format(*row)
        print(f"| {scene} | {method} | {cells} |", flush=True)

    for method in "COLMAP", *mappers:
        rows = []
        for scene in scenes:
            if method == "COLMAP":
                rows.append(colmap_scene(scene, work / "colmap" / scene.name))
            else:
                rows.append(covaria_scene(scene, work / method / scene.name, method, max_features))
            show(scene.name, method, rows[-1])
        show("All", method, [*np.sum(rows, axis=0)[:4], *np.mean(rows, axis=0)[4:]])


def colmap_tree(images, folder):
    """The seconds of extraction, of indexing, and of matching, the last from a sample."""
    times, database, tree = folder / "times.json", folder / "database.db", folder / "tree.bin"
    if times.exists():
        return json.loads(times.read_text())
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    extracting, _ = timed(lambda: colmap_extract(database, images))
    with closing(sqlite3.connect(database)) as tables:
        blobs = b"".join(data or b"" for (data,) in tables.execute("SELECT data FROM descriptors"))
    descriptors = np.frombuffer(blobs, np.uint8).reshape(-1, 128)
    sample = np.random.default_rng(0).permutation(descriptors)[:200_000].astype(np.float32)
    index = pycolmap.VisualIndex.create(128, 64)  # Users download a tree, so this is not timed.
    index.build(
        index.BuildOptions(num_visual_words=16_384, num_iterations=3, num_rounds=1, **ONE_THREAD),
        pycolmap.FeatureDescriptorsFloat(pycolmap.FeatureExtractorType.SIFT, sample),
    )
    index.write(tree)

    def match(queries):
        (folder / "queries.txt").write_text("\n".join(queries))
        pairing = {"vocab_tree_path": tree, "match_list_path": folder / "queries.txt", **ONE_THREAD}
        return timed(lambda: pycolmap.match_vocabtree(database, ONE_THREAD, pairing))[0]

    names = sorted(path.name for path in images.iterdir())
    indexing, queries = match(names[3:4]), names[::QUERY_STRIDE]
    # If every pair were found from both its images, and matched once, it would take half.
    matching = (match(queries) - indexing) * len(names) / len(queries) / 2
    times.write_text(json.dumps([extracting, indexing, matching]))
    return extracting, indexing, matching


def compare_mixed(scenes, work, others):
    images = work / "mixed"
    images.mkdir(parents=True, exist_ok=True)
    for path in (path for folder in (*scenes, others) for path in images_below(folder)):
        link = images / f"{path.parent.name}-{path.name}"
        if not link.exists():
            link.symlink_to(path.absolute())

    def matched(folder, **pairing):
        database = work / "pairs.db"
        database.unlink(missing_ok=True)
        return covaria.extract_files(folder, database, pairing=covaria.Pairing(**pairing)).matches

    strong, members = set(), {}
    for scene in scenes:
        members[scene.name] = [f"{scene.name}-{path.name}" for path in images_below(scene)]
        for pair, count in matched(scene).items():
            if count >= STRONG_PAIR:
                strong.add(tuple(f"{scene.name}-{name}" for name in pair))
    seconds, found = timed(lambda: matched(images, select="similar"))
    tried = Counter(name for pair in found for name in pair)
    kept = sum(bool(found.get(pair)) for pair in strong)
    print(f"{len(tried)} images, {len(found)} pairs, at most {max(tried.values())} an image")
    print(f"Kept {kept} of the {len(strong)} pairs with {STRONG_PAIR} or more verified matches")
    for scene, names in members.items():
        groups, foreign = DisjointSet(names), Counter()
        for a, b in filter(found.get, found):
            if a in groups and b in groups:
                groups.merge(a, b)
            elif a in groups or b in groups:
                foreign[(b if a in groups else a).rpartition("-")[0]] += 1
        print(f"{scene}: {groups.n_subsets} group; overlaps with other folders: {dict(foreign)}")
    extracting, indexing, matching = colmap_tree(images, work / "tree")
    colmap = extracting + indexing + matching
    print(f"COLMAP: {extracting:.0f} + {indexing:.0f} + at least {matching:.0f} s")
    print(f"Covaria: {seconds:.1f} s, at least {colmap / seconds:.1f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=["scenes", "mixed"])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("others", type=Path, nargs="?")
    parser.add_argument("--mappers", nargs="+", default=["incremental", "global"])
    parser.add_argument("--max-features", type=int)
    given = parser.parse_args()
    pycolmap.logging.minloglevel = 2
    folders = sorted(path.parent for path in given.scenes.glob("*/cameras.json"))
    if given.task == "scenes":
        compare_scenes(folders, given.work, given.mappers, given.max_features)
    else:
        compare_mixed(folders, given.work, given.others)

"""Two images.

`match_images` with its defaults, scored on the model and the points that it returns itself.
"Features alone" is `extract` at 8,192 regions with the plain ratio test, as the SIFT peers get.

The peers' descriptors are paired by Covaria's exact search, which is faster than their own:
both ways at ratio 0.8, or for XFeat by mutual nearest neighbours, as its authors do. PoseLib fits
their models, with the thresholds of `covaria bench`. COLMAP's SIFT has its defaults. OpenCV's
(8,192 points, precise upscale) and pyhesaff's are turned into RootSIFT. XFeat has 4,096 points
alone, and 2,048 with LighterGlue.
"""

import random
from functools import cache, lru_cache, partial

import numpy as np

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import timed
from covaria.benchmark import MatchImages, evaluate_pairs
from covaria.benchmark.homographies import map_points
from covaria.benchmark.pairs.scoring import Found, Model, score_pair
from covaria.matching.estimation import estimate

OURS = "Covaria"
PLAIN = "Covaria's features alone"
LIGHTERGLUE = "XFeat + LighterGlue"
BUDGET = 8192
AUC_LIMITS = 1, 5, 20


def plain_matchers(remember=lambda extract: extract):
    """Each title and its function from two paths to their matched points.

    `remember` may wrap the extraction of a path, where no time is taken.
    """

    def matcher(extract, ratio=0.8, read=data.grey):
        features_of = remember(lambda path: extract(read(path)))

        def matched_points(path_a, path_b):
            a, b = features_of(path_a), features_of(path_b)
            rows_a, rows_b = covaria.match(a, b, ratio=ratio).pairs.T
            return a.centres[rows_a], b.centres[rows_b]

        return matched_points

    return {
        PLAIN: matcher(partial(covaria.extract, max_features=BUDGET), read=str),
        "COLMAP's SIFT": matcher(peers.colmap.features),
        "OpenCV's SIFT": matcher(
            partial(peers.opencv.rootsift, budget=BUDGET, precise_upscale=True)
        ),
        "pyhesaff": matcher(peers.hesaff.rootsift),
        "XFeat": matcher(peers.xfeat.features, ratio=None),
        LIGHTERGLUE: peers.xfeat.xfeat_lighterglue,
    }


def scored(sets, matcher):
    return evaluate_pairs(sets, {"tested": matcher})


def scored_by_each(name, sets, cells, titles=None):
    """The rows of the plain matchers, by default of all."""
    for title, matcher in plain_matchers(cache).items():

        def measure(matcher=matcher):
            return cells(scored(sets, matcher))

        if titles is None or title in titles:
            yield title, *(measure() if title == PLAIN else peers.saved((name, title), measure))


def pose_cells(results, scenes=None):
    def figure(name):
        return results.figure(name, dataset=scenes)

    areas = [100 * np.array(figure(f"pose_auc_{limit}")) for limit in AUC_LIMITS]
    return (
        *("{:.1f} ({:.0f} to {:.0f})".format(*area) for area in areas),
        f"{figure('epipolar_distance').value:.2f}",
        f"{figure('right_matches').value:,.0f}",
    )


def pose():
    """The accuracy of relative poses in 3D scenes with known cameras.

    The first table has the 90 pairs of castle and temple, on which nothing was tuned. The second
    adds the 123 pairs of fountain, buddha and sacre-coeur, on which Covaria was. The AUC is that of
    the pose error, with its 95% interval. The distance is the median of the right matches from the
    true epipolar line. A change of rounding alone can move the AUC at 1° by two points.
    """
    measures = [*(f"AUC at {limit}°" for limit in AUC_LIMITS), "Distance, px", "Right matches"]
    scenes = data.HELD_OUT_SCENES + data.TUNED_SCENES
    ours = scored(data.scene_pairs(sorted(scenes)), MatchImages(estimator="own"))
    others = scored_by_each("pose", data.scene_pairs(data.HELD_OUT_SCENES), pose_cells)
    yield Table(["Method", *measures], [(OURS, *pose_cells(ours, data.HELD_OUT_SCENES)), *others])
    rows = [(scene, *pose_cells(ours, scene)) for scene in scenes]
    yield Table(["Covaria", *measures], [*rows, ("All five", *pose_cells(ours))])


def hard():
    """Pairs solved, of 52 that differ in tilt (EVD), in light or season (WxBS), or in sensor.

    A pair is solved if its marked points fit the model. All 52 were seen while Covaria's passes
    were designed, so expect a little less on others. Three pairs lie at the limit, and rounding
    decides them: builds of this version have solved 40 to 42.
    """
    sets = data.pair_sets("hard-pairs")

    def cells(results):
        counts = [results.figure("solved", dataset=pairs.name) for pairs in sets]
        counts += [results.figure("solved"), results.figure("wrong")]
        return [f"{count.value:.0f}" for count in counts]

    ours = OURS, *cells(scored(sets, MatchImages(estimator="own")))
    others = scored_by_each("hard", sets, cells, ["COLMAP's SIFT", LIGHTERGLUE])
    titles = [f"{pairs.name}, of {len(pairs.pairs)}" for pairs in sets]
    yield Table(["Method", *titles, "Solved", "Wrong model"], [ours, *others])


def speed():
    """Processor time for a pair, from its two files.

    Covaria's time ends with the verified model. The others' end with the matched points, and leave
    out the fit. The scenes' pairs are every ninth of castle (1.5 megapixels) and of temple (0.3),
    and the hard pairs are all 52.
    """

    def by_covaria(a, b, truth):
        if hasattr(truth, "model"):
            return covaria.match_images(a, b, truth.model)
        return covaria.match_images(a, b, "essential", intrinsics=(truth.a.K, truth.b.K))

    methods = {OURS: by_covaria}
    for title, matcher in plain_matchers().items():
        methods[title] = lambda a, b, truth, matcher=matcher: matcher(a, b)

    def cases(sets, step):
        return [
            (pairs.folder / pair.a, pairs.folder / pair.b, pair.truth)
            for pairs in sets
            for pair in pairs.pairs[::step]
        ]

    def mean_seconds(pairs, titles):
        times = [[timed(methods[title], *pair)[1] for title in titles] for pair in pairs]
        return dict(zip(titles, np.mean(times, axis=0), strict=True))

    large, small = (cases([pairs], 9) for pairs in data.scene_pairs(data.HELD_OUT_SCENES))
    hard_pairs = cases(data.pair_sets("hard-pairs"), 1)
    mean_seconds(small[:1], methods)  # Loads kernels and weights.
    mean_seconds(hard_pairs[::5], [OURS])  # Loads the later passes' kernels.

    castle, temple = (mean_seconds(pairs, methods) for pairs in (sized(large, small), small))
    both = {title: (castle[title] + temple[title]) / 2 for title in methods}

    def cells(seconds, title):
        return f"{seconds[title]:.3f}", f"{seconds[title] / seconds[OURS]:.1f}×"

    rows = (
        (title, *cells(castle, title), *cells(temple, title), *cells(both, title))
        for title in methods
    )
    header = ["Method", "castle, s", "castle, ratio", "temple, s", "temple, ratio"]
    yield Table([*header, "Both, s", "Both, ratio"], rows)
    seconds = mean_seconds(hard_pairs, [OURS, LIGHTERGLUE])
    yield Table(
        ["Hard pairs", "s", "Ratio"], ((title, *cells(seconds, title)) for title in seconds)
    )


def unrelated():
    """How many of 1,000 pairs of different subjects are called related.

    They are drawn at random, and ask for a homography and a fundamental matrix in turn. The
    buildings are the hard case: rows of like windows can fit a model, and a few photographs show a
    neighbour too.
    """
    kinds = {
        "Caltech-101": ("caltech101/*/*.jpg", lambda path: path.parent, 500),
        "Buildings": ("search/buildings/*/*.jpg", lambda path: path.name.split("_")[0], 250),
        "Hard pairs, mixed up": ("hard-pairs/*/*.jpg", lambda path: path.stem[:-2], 250),
    }
    chooser = random.Random(8)  # The limits in matching/chance.py were set on the draws of seed 7.

    def row(name, pattern, subject_of, count):
        paths, pairs = data.files(pattern), []
        while len(pairs) < sized(count, 1):
            a, b = chooser.sample(paths, 2)
            if subject_of(a) != subject_of(b):
                pairs.append((a, b, ("homography", "fundamental")[len(pairs) % 2]))
        related = [pair for pair in pairs if covaria.match_images(*pair)]
        listed = "; ".join(f"{a.name} and {b.name}, {model}" for a, b, model in related)
        return name, len(pairs), len(related), listed

    rows = (row(name, *kind) for name, kind in kinds.items())
    yield Table(["Images", "Pairs", "Called related", "Which"], rows)


def fit(model, matches, intrinsics, seed):
    threshold = 3.0 if model == "homography" else 2.0
    found = estimate(model, *matches, threshold=threshold, seed=seed, intrinsics=intrinsics)
    return Model(found.matrix, found.rotation, found.translation) if found else Model()


def pose_error(truth, found):
    poses = [found]
    if found.rotation is None and found.matrix is not None:
        left, _, right = np.linalg.svd(truth.b.K.T @ found.matrix @ truth.a.K)
        sign = np.linalg.det(left @ right)
        quarter_turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
        turns = quarter_turn, quarter_turn.T
        poses = [Model(None, sign * left @ turn @ right, left[:, 2]) for turn in turns]
    none = np.empty((0, 2))
    return min(score_pair(truth, Found(none, none, None, pose)).pose_error for pose in poses)


def corner_error(truth, found):
    homography, (width, height) = truth
    if found.matrix is None:
        return np.inf
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
    return np.hypot(*(map_points(corners, found.matrix) - map_points(corners, homography)).T).mean()


def estimator_cells(model, cases, error_of):
    """Each estimator's AUCs, and how many times as fast Covaria's is."""
    errors, seconds = {fit: [], peers.poselib.fit: []}, {fit: 0.0, peers.poselib.fit: 0.0}
    fit(model, *cases[0][:2], seed=0)  # loads the kernels
    for seed in few(range(3), 1):
        for matches, intrinsics, truth in cases:
            for method in errors:
                found, spent = timed(method, model, matches, intrinsics, seed)
                seconds[method] += spent
                errors[method].append(error_of(truth, found))
    for each in errors.values():
        yield ", ".join(f"{area:.1f}" for area in areas_under_curve(each))
    yield f"{seconds[peers.poselib.fit] / seconds[fit]:.1f}×"


def areas_under_curve(errors):
    """In percent, at each of `AUC_LIMITS`."""
    return [100 * np.fmax(1 - np.array(errors) / limit, 0).mean() for limit in AUC_LIMITS]


def estimator():
    """The robust estimator beside PoseLib, on the same matches.

    Each image has 4,096 regions, and each pair is fitted with three seeds. PoseLib runs 200 to
    5,000 iterations. Poses are those of castle and temple, with the AUC at 1°, 5° and 20°; a
    fundamental matrix is scored by the pose that it gives with the true intrinsics. Homographies
    are those of the 40 Oxford pairs, with the AUC of the corners' mean error at 1, 5 and 20 px.
    Another seed moves a pose's AUC by about a point.
    """
    extract = partial(covaria.extract, max_features=4096)
    of_file = lru_cache(64)(extract)
    matchers = {
        "ratio 0.9": partial(covaria.match, ratio=0.9),
        "affine filter": lambda a, b: covaria.filter_matches(a, b, covaria.match(a, b, ratio=None)),
    }

    def matched(matcher, a, b):
        """Points and local maps, with the nearest descriptors first."""
        matches = matcher(a, b)
        rows_a, rows_b = matches[np.argsort(matches.distances)].pairs.T
        maps = b.frames[rows_b, :, :2] @ np.linalg.inv(a.frames[rows_a, :, :2])
        return a.centres[rows_a], b.centres[rows_b], maps

    def scene_cases(matcher):
        for scene in data.scene_pairs(data.HELD_OUT_SCENES):
            for pair in scene.pairs:
                a, b = of_file(scene.folder / pair.a), of_file(scene.folder / pair.b)
                yield matched(matcher, a, b), (pair.truth.a.K, pair.truth.b.K), pair.truth

    def plane_cases(matcher):
        for sequence in few(data.sequences(), 1):
            a, *others = map(extract, sequence.images)
            for b, homography in zip(others, sequence.homographies, strict=True):
                yield matched(matcher, a, b), None, (homography, a.image_size)

    def rows():
        for title, matcher in matchers.items():
            scenes, planes = list(scene_cases(matcher)), list(plane_cases(matcher))
            yield "essential", title, *estimator_cells("essential", scenes, pose_error)
            yield "fundamental", title, *estimator_cells("fundamental", scenes, pose_error)
            yield "homography", title, *estimator_cells("homography", planes, corner_error)

    yield Table(["Model", "Matches", "Covaria's AUC", "PoseLib's AUC", "Speed"], rows())


PARTS = [pose, hard, speed, unrelated, estimator]

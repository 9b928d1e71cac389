"""Have pycolmap make models of a verified database."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from covaria.runtime.extras import import_extra
from covaria.runtime.progress import Progress

MAPPERS = "incremental", "global"

_FEWEST_IMAGES = 3  # of a model, unless there are only two
_STAGE = "Placing images"
# COLMAP's own adjustments weigh all errors alike. A last one discounts those beyond this.
_USUAL_ERROR = 0.5  # pixels
_LAST_ITERATIONS = 25
# Refined matches hold few outliers, and that last adjustment follows. So the others may stop early.
_QUICK = {
    "ba_local_function_tolerance": 1e-3,
    "ba_global_function_tolerance": 1e-4,
    "ba_global_frames_ratio": 1.3,
    "ba_global_points_ratio": 1.3,
    "ba_global_max_refinements": 2,
    "extract_colors": False,
}


def load_pycolmap() -> Any:
    """Return the module, or raise an error that names the extra."""
    return import_extra("pycolmap", "colmap")


def map_database(
    database: Path,
    names: list[str],
    known: set[str],
    mapper: str,
    scratch: Path,
    threads: int,
    progress: Progress,
) -> list[Any]:
    """Return `pycolmap.Reconstruction`s that share no image, the largest first.

    Args:
        database: It stays as it is, though pycolmap upgrades each database that it opens.
        names: Its images.
        known: Those whose intrinsics must not change.
        mapper: One of `MAPPERS`.
        scratch: A folder for pycolmap's files.
        threads: How many pycolmap may use.
        progress: Told of each image that is placed.
    """
    pycolmap, fewest = load_pycolmap(), min(_FEWEST_IMAGES, len(names))
    copy = Path(shutil.copyfile(database, scratch / "copy.db"))
    common = {"num_threads": threads, "random_seed": 0, "min_model_size": fewest}
    progress(_STAGE, 0, len(names))
    with _quiet(pycolmap):
        with pycolmap.Database.open(copy) as opened:
            fixed = {image.camera_id for image in opened.read_all_images() if image.name in known}
        if mapper == "global":
            found = _map_globally(pycolmap, copy, common, is_calibrated=bool(fixed))
        else:
            options = pycolmap.IncrementalPipelineOptions(**common, **_QUICK)
            options.constant_cameras = fixed
            options.triangulation.ignore_two_view_tracks = len(names) > 2
            placed = iter(range(2, 10**9))
            found = pycolmap.incremental_mapping(
                copy,
                scratch,
                scratch,
                options,
                next_image_callback=lambda: progress(
                    _STAGE, min(next(placed), len(names) - 1), len(names)
                ),
            )
        models = _disjoint(list(found.values()), fewest)
        for model in models:
            _adjust(pycolmap, model, fixed, threads)
    progress(_STAGE, len(names), len(names))
    return models


def _map_globally(
    pycolmap: Any, database: Path, common: dict[str, int], is_calibrated: bool
) -> dict[int, Any]:
    options = pycolmap.GlobalPipelineOptions(**common)
    if is_calibrated:
        options.mapper.bundle_adjustment.refine_focal_length = False
        options.mapper.bundle_adjustment.refine_extra_params = False
    else:
        pycolmap.calibrate_view_graph(database)
    return dict(pycolmap.global_mapping(database, database.parent, database.parent, options))


def _disjoint(models: list[Any], fewest: int) -> list[Any]:
    """Each image stays in the largest model that has it."""
    kept, taken = [], set[int]()
    for model in sorted(models, key=_size, reverse=True):
        frames = set(model.reg_frame_ids())
        if len(frames - taken) < fewest:
            continue
        for frame in frames & taken:
            model.deregister_frame(frame)
        if model.num_points3D():
            model.tear_down()
            taken |= frames
            kept.append(model)
    return sorted(kept, key=_size, reverse=True)


def _size(model: Any) -> tuple[int, int]:
    return model.num_reg_images(), model.num_points3D()


def _adjust(pycolmap: Any, model: Any, fixed: set[int], threads: int) -> None:
    """Bundle adjustment with a robust loss, so that a few wrong matches bend nothing."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = max(_USUAL_ERROR, model.compute_mean_reprojection_error())
    options.ceres.solver_options.max_num_iterations = _LAST_ITERATIONS
    options.ceres.solver_options.function_tolerance = 1e-5
    options.ceres.solver_options.num_threads = threads
    problem = pycolmap.BundleAdjustmentConfig()
    for image in model.reg_image_ids():
        problem.add_image(image)
    for camera in fixed & set(model.cameras):
        problem.set_constant_cam_intrinsics(camera)
    problem.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.create_default_bundle_adjuster(options, problem, model).solve()
    model.update_point_3d_errors()


@contextmanager
def _quiet(pycolmap: Any) -> Iterator[None]:
    level, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, int(pycolmap.logging.FATAL)
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = level

"""What a reconstruction came to."""

from dataclasses import dataclass
from pathlib import Path

from covaria.arrays import Array
from covaria.batch.pairs import Pair


@dataclass(frozen=True, eq=False, repr=False)
class SparseModel:
    """Images that were placed together, with their 3D points. Its scale is arbitrary.

    Attributes:
        names: The n images.
        poses: (n, 3, 4). Each [R | t] has X_camera = R · X + t, for the stored pixels.
        focal_lengths: (n,) in pixels.
        observations: (n,) how many of the points each image shows.
        points: (m, 3).
        colours: (m, 3) bytes.
        reprojection_error: The mean over the points, in pixels.
        up: (3,) the mean direction of the top of the pictures.
    """

    names: list[str]
    poses: Array
    focal_lengths: Array
    observations: Array
    points: Array
    colours: Array
    reprojection_error: float
    up: Array

    @property
    def centres(self) -> Array:
        """(n, 3): where the cameras stand."""
        return -(self.poses[:, :, :3] * self.poses[:, :, 3:]).sum(axis=1)

    def __repr__(self) -> str:
        error = f"reprojection error {self.reprojection_error:.2f} px"
        return f"SparseModel({len(self.names)} images, {len(self.points)} points, {error})"


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """What `reconstruct` did.

    Attributes:
        out: The folder of the results.
        models: The largest first, as in sparse/0, sparse/1 and so on. They share no image.
        left_out: For each image that is in no model, the likely cause.
        matches: For each pair that was tried, its number of verified matches.
        select: How the pairs were chosen.
        notes: Sentences on the input, such as that a video is damaged.
    """

    out: Path
    models: list[SparseModel]
    left_out: dict[str, str]
    matches: dict[Pair, int]
    select: str
    notes: list[str]

    def __repr__(self) -> str:
        others = f", {len(self.models) - 1} smaller" if len(self.models) > 1 else ""
        return f"Reconstruction({self.models[0]}{others}, {len(self.left_out)} images left out)"

"""Fit the PCA bases and whitenings that ship in src/covaria/descriptors/projections/bases.

Run this again after a change to detection, orientation, sampling or a raw descriptor.
"""

from pathlib import Path

import numpy as np
from photographs import grey_photographs

import covaria
from covaria.descriptors import DifferentialInvariants, Projection, SteerableFilters
from covaria.descriptors.projections.fitted import WhitenedDescriptor
from covaria.descriptors.registry import DESCRIPTORS
from covaria.extraction.resolver import as_descriptor

FOLDER = Path(__file__).parents[1] / "src/covaria/descriptors/projections/bases"
LENGTHS = {"gloh": 128, "pca-sift": 36}
REGIONS_AN_IMAGE = 1500  # Otherwise the textures would outweigh the scenes.


def main():
    greys = grey_photographs()
    # Mirror images and negatives are as likely a view as the photographs themselves.
    scenes = [covaria.Scene(view) for grey in greys for view in (grey, grey[:, ::-1], 1 - grey)]
    regions = sum(len(covaria.detect(scene, max_features=REGIONS_AN_IMAGE)) for scene in scenes)
    print(f"{regions} Hessian-Affine regions")
    variants = [SteerableFilters(length=13), DifferentialInvariants(length=8)]
    for method in [*map(as_descriptor, DESCRIPTORS), *variants]:
        length = LENGTHS.get(method.name)
        fit = covaria.fit_projection(method, scenes, length, max_features=REGIONS_AN_IMAGE)
        if not isinstance(method, WhitenedDescriptor):
            # Three digits are plenty for an orthonormal basis, and they halve its file.
            fit = Projection(fit.mean, fit.matrix.astype(np.float16), fit.source)
        path = FOLDER / f"{method.name}.npz"
        fit.save(path)
        print(f"{fit}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()

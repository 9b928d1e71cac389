"""The names of the built-in descriptors."""

import sys
from collections.abc import Callable

from covaria import descriptors
from covaria.arrays import Array
from covaria.descriptors.base import Descriptor, PatchFunction
from covaria.errors import require
from covaria.naming import named_method

type PatchDescriptorLike = str | Descriptor | Callable[[Array], Array]

# Class names, so that a method's module is imported only when it is used.
DESCRIPTORS = {
    "sift": "Sift",
    "rootsift": "RootSift",
    "dsp-sift": "DspSift",
    "gloh": "Gloh",
    "pca-sift": "PcaSift",
    "shape-context": "ShapeContext",
    "cross-correlation": "CrossCorrelation",
    "steerable-filters": "SteerableFilters",
    "differential-invariants": "DifferentialInvariants",
    "complex-filters": "ComplexFilters",
    "moments": "Moments",
    "gradient-moments": "GradientMoments",
    "spin": "Spin",
}

SHORT_NAMES = {
    "pca": "pca-sift",
    "sc": "shape-context",
    "cc": "cross-correlation",
    "jla": "steerable-filters",
    "koen": "differential-invariants",
    "cf": "complex-filters",
    "mom": "gradient-moments",
}
"""The names that the papers and the Oxford programs use."""

_CLASSES = DESCRIPTORS | {short: DESCRIPTORS[name] for short, name in SHORT_NAMES.items()}

# Lowe's cells are 3σ wide, and his gradients are those of the image blurred by σ.
_LOWE = "orientation=peaks, magnification=2.75, gradient_scale=0.333333"

# Mikolajczyk and Schmid keep only the highest peak.
CLASSIC_DESCRIPTORS = {name: f"{name}(orientation=histogram)" for name in _CLASSES} | {
    "sift": f"sift({_LOWE})",
    "rootsift": f"rootsift({_LOWE})",
    "dsp-sift": "dsp-sift(orientation=peaks, magnification=4, smallest=0.125, sizes=15, "
    "clip=0.067)",
}
"""What `classic:NAME` stands for: the options with which a descriptor follows its paper."""


def as_patch_descriptor(descriptor: PatchDescriptorLike) -> Descriptor:
    """Return the `Descriptor` that a built-in name, a function or a network stands for."""
    if isinstance(descriptor, Descriptor):
        return descriptor
    require(
        not str(getattr(descriptor, "name", descriptor)).startswith("opencv:"),
        "OpenCV's descriptors work on whole images: they take no patches and no projection",
    )
    if isinstance(descriptor, str):
        return named_method("descriptor", descriptor, _CLASSES, descriptors, CLASSIC_DESCRIPTORS)
    require(
        callable(descriptor) and not isinstance(descriptor, type),
        f"a descriptor is a name, a Descriptor instance or a function, not {descriptor!r}",
    )
    if "torch" in sys.modules and isinstance(descriptor, sys.modules["torch"].nn.Module):
        return descriptors.patch_network(descriptor)
    return PatchFunction(descriptor)

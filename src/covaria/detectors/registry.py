"""The names of the built-in detectors."""

# Class names, so that a method's module is imported only when it is used.
DETECTORS = {
    "harris": "Harris",
    "improved-harris": "ImprovedHarris",
    "foerstner": "Foerstner",
    "cottier": "Cottier",
    "heitger": "Heitger",
    "horaud": "Horaud",
    "log": "LaplacianOfGaussian",
    "dog": "DifferenceOfGaussians",
    "harris-laplace": "HarrisLaplace",
    "hessian-laplace": "HessianLaplace",
    "harris-affine": "HarrisAffine",
    "hessian-affine": "HessianAffine",
    "mser": "Mser",
    "ibr": "Ibr",
    "ebr": "Ebr",
    "salient": "Salient",
}

_RAW = "absolute=True, discount=False, suppress=False"
_BAUMBERG = "adaptation=ShapeAdaptation(plain=True, tolerance=0.05)"
_HARRIS = f"{_RAW}, doubled=True, threshold=1e-9, window=1.4"
_HESSIAN = f"{_RAW}, threshold=1e-4"

CLASSIC_DETECTORS = {name: name for name in DETECTORS} | {
    "harris": "harris(threshold=0, share_of_largest=0.01)",
    "improved-harris": "improved-harris(threshold=0, share_of_largest=0.01)",
    "log": f"log({_RAW}, strict=True, threshold=0.02, edge_ratio=None)",
    "dog": f"dog({_RAW}, doubled=True, strict=True, threshold=0.01, as_laplacian=False)",
    "harris-laplace": f"harris-laplace({_HARRIS})",
    "hessian-laplace": f"hessian-laplace({_HESSIAN})",
    "harris-affine": f"harris-affine({_HARRIS}, {_BAUMBERG})",
    "hessian-affine": f"hessian-laplace({_HESSIAN}, {_BAUMBERG})",
    "mser": "mser(keep_border=True, favour_large=False, min_area=30)",
    "ibr": "ibr(enlargement=2)",
}
"""What `classic:NAME` stands for: the options with which a detector follows its paper."""

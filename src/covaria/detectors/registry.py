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

"""Results of the methods that use vectors, on inputs small enough to run without the JIT."""

from pictures import texture

from covaria import detect
from covaria.descriptors.registry import DESCRIPTORS
from covaria.extraction.resolver import as_descriptor

DETECTORS = ["harris", "foerstner", "heitger", "log", "dog", "harris-affine", "ibr"]


def of_each_method():
    results = {name: detect(texture(30, 37), name, max_features=2).frames for name in DETECTORS}
    for name in DESCRIPTORS:
        descriptor = as_descriptor(name)
        patch = texture(descriptor.patch_size, descriptor.patch_size)
        results[name] = descriptor.of_patches(patch[None])
    return results

"""Each descriptor against SIFT, DSP-SIFT against pycolmap's, and float matching against GEMM."""

from functools import partial

from timing import best_times, data_folder, print_machine, print_table

# isort: split
import numpy as np
from extractor_peers import pycolmap_extractor, pycolmap_frames
from gemm import gemm_association_counts

import covaria
from covaria.descriptors import DifferentialInvariants, SteerableFilters
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.descriptors.registry import DESCRIPTORS
from covaria.extraction.resolver import as_descriptor
from covaria.matching.neighbours import nearest_neighbours
from covaria.taxonomy import read_collection

METHODS = [*map(as_descriptor, DESCRIPTORS), SteerableFilters(length=13)]
METHODS += [DifferentialInvariants(length=8)]
ROWS_PER_PRODUCT = 128  # keeps the distances in the processor's cache


def against_sift(scenes, regions):
    def describe(method):
        return [covaria.describe(*each, method) for each in zip(scenes, regions, strict=True)]

    count = sum(map(len, regions))
    times = best_times(*(partial(describe, method) for method in METHODS), rounds=7)
    cut = np.array([scenes[0].grey[k % 500 :, k // 5 :][:65, :65] for k in range(2000)])
    own = best_times(*(partial(covaria.describe_patches, cut, m) for m in METHODS), rounds=3)
    for method, seconds, patches in zip(METHODS, times, own, strict=True):
        each, ratio = f"{seconds / count * 1e6:.1f}", f"{seconds / times[0]:.2f}"
        yield method.name, each, ratio, f"{patches / len(cut) * 1e6:.0f}"


def against_pycolmap(scene):
    """pycolmap cannot describe given regions. What its nine further sizes add is a lower bound."""

    image = (scene.grey * 255).round().astype(np.uint8)
    pooled, plain = (
        partial(pycolmap_extractor(domain_size_pooling=on), image) for on in (True, False)
    )
    frames = pycolmap_frames(pooled()[0])
    regions = covaria.Features(frames, np.zeros(len(frames)), scene.size)
    ours = partial(covaria.describe, scene, regions, "dsp-sift")
    own, whole, rest = np.array(best_times(ours, pooled, plain, rounds=3)) / len(regions) * 1e6
    yield len(regions), f"{own:.1f}", f"{whole - rest:.0f}", f"{(whole - rest) / own:.1f}"


def gemm_neighbours(queries, candidates):
    """Each query's nearest candidate and two smallest distances, less the query's own norm."""
    left = np.column_stack([queries, np.ones(len(queries), np.float32)])
    right = np.vstack([-2 * candidates.T, np.einsum("ij,ij->i", candidates, candidates)])
    found = []
    for first in range(0, len(left), ROWS_PER_PRODUCT):
        distances = left[first : first + ROWS_PER_PRODUCT] @ right
        rows, nearest = np.arange(len(distances)), distances.argmin(axis=1)
        smallest, distances[rows, nearest] = distances[rows, nearest], np.inf
        found.append((nearest, smallest, distances[rows, distances.argmin(axis=1)]))
    return [np.concatenate(part) for part in zip(*found, strict=True)]


def against_gemm(pair, photographs):
    def described(images, budget):
        scenes = [covaria.Scene(image) for image in images]
        regions = [covaria.detect(scene, max_features=budget) for scene in scenes]
        each = [covaria.describe_each(*both, METHODS) for both in zip(scenes, regions, strict=True)]
        return zip(*([features.descriptors for features in one] for one in each), strict=True)

    done = set()
    for large, small in zip(described(pair, 3000), described(photographs, 150), strict=True):
        length = large[0].shape[1]
        if large[0].dtype == np.uint8 or length in done:
            continue
        done.add(length)
        small = [unit_rows(rows) for rows in small]
        jobs = [partial(nearest_neighbours, *large), partial(gemm_neighbours, *large)]
        jobs += [
            partial(covaria.association_counts, small),
            partial(gemm_association_counts, small),
        ]
        assert np.mean(jobs[0]().index == jobs[1]()[0]) > 0.995
        assert np.mean(jobs[2]() == jobs[3]()) > 0.99
        search, peer, count, peer_count = best_times(*jobs)
        per_pair = 2e6 / (len(small) * (len(small) + 1))
        yield (
            length,
            *(f"{search * 1e3:.1f}", f"{peer * 1e3:.1f}", f"{peer / search:.2f}"),
            *(f"{count * per_pair:.1f}", f"{peer_count * per_pair:.1f}"),
            f"{peer_count / count:.2f}",
        )


def main():
    data = data_folder()
    print_machine()
    scenes = [covaria.Scene(data / f"oxford/{name}/img1.png") for name in ("wall", "ubc")]
    regions = [covaria.detect(scene, max_features=3000) for scene in scenes]
    header = ["Descriptor", "µs a region", "× SIFT", "µs for your own 65 × 65 patch"]
    print_table(header, against_sift(scenes, regions))
    header = ["DSP-SIFT, pycolmap's regions", "Ours, µs each", "pycolmap", "Ratio"]
    print_table(header, against_pycolmap(scenes[1]))
    header = ["Floats", "3,000 × 3,000 neighbours, ms", "GEMM", "Ratio"]
    header += ["150 × 150 associations, µs", "GEMM", "Ratio"]
    pair = [data / f"oxford/wall/img{number}.png" for number in (1, 2)]
    print_table(header, against_gemm(pair, read_collection(data / "caltech101").paths[::16]))


if __name__ == "__main__":
    main()

"""Each raw descriptor against a slow, literal reading of its definition."""

import math

import numpy as np
import pytest
from scipy import ndimage

import covaria
from covaria import descriptors as d
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.projections.projection import shipped_projection

y, x = np.indices((41, 41)) - 20.0
rho = np.hypot(x, y)
disc = np.clip(20 - rho, 0, 1)
window = np.exp(-(rho**2) / 360)


@pytest.fixture(scope="module")
def patches():
    noise = np.random.default_rng(0).normal(size=(5, 41, 41))
    return (ndimage.gaussian_filter(noise, (0, 2.5, 2.5)) * 7 + 2).astype(np.float32)


def normalised(patch):
    centred = patch - np.average(patch, weights=disc)
    return centred / np.sqrt(np.average(centred**2, weights=disc))


def differences(patch):
    down, along = np.gradient(patch)
    return 2 * along, 2 * down


def clipped(values, clip):
    values = np.minimum(values.ravel() / np.linalg.norm(values), clip)
    return values / np.linalg.norm(values)


def hat(position, count):
    """(count, ...) linear shares among `count` bins on a circle."""
    apart = np.abs(position - np.arange(count)[:, None, None]) % count
    return np.maximum(1 - np.minimum(apart, count - apart), 0)


def log_polar(strength, direction, sectors, bins):
    centre, outer = np.clip(1 - rho / 8.5, 0, 1), np.clip((rho - 8.5) / 6.5, 0, 1)
    wedges = hat(np.arctan2(y, x) / (2 * np.pi) * sectors, sectors)
    cells = np.concatenate([[centre], (1 - centre - outer) * wedges, outer * wedges])
    return np.einsum("cyx,byx->cb", cells * window * disc * strength, hat(direction * bins, bins))


def gloh(patch):
    along, down = differences(patch)
    turns = np.arctan2(down, along) / (2 * np.pi)
    return clipped(log_polar(np.hypot(along, down) * ((x + y) % 2 == 0), turns, 8, 16), 0.12)


def shape_context(patch, low=0.1, high=0.3):
    along, down = differences(patch)
    length = np.hypot(along, down)
    step = np.array([down, along]) / np.maximum(np.abs(along), np.abs(down))
    here = np.indices(patch.shape)
    sides = [ndimage.map_coordinates(length, here + s * step, order=1) for s in (1, -1)]
    ridge = (length >= np.max(sides, 0)) & (length * 0.999 > np.min(sides, 0)) & (rho < 19)
    weak, strong = ridge & (length > low), ridge & (length > high)
    edges = ndimage.binary_propagation(strong, np.ones((3, 3)), weak)
    return clipped(log_polar(length * edges, np.arctan2(down, along) / np.pi, 4, 4), 0.3)


def spin(patch):
    def shares(position, count):
        return np.maximum(1 - np.abs(position.clip(0, count - 1)[..., None] - range(count)), 0)

    rings, levels = shares(rho / 4 - 0.5, 5), shares((patch + 2.56) / 0.512 - 0.5, 10)
    counts = np.einsum("yx,yxr,yxl->rl", disc, rings, levels)
    return (counts / counts.sum(axis=1, keepdims=True)).ravel()


def cross_correlation(patch):
    centres = [(row, column) for row in range(-16, 17, 4) for column in range(-16, 17, 4)]
    weights = [np.exp(-((y - row) ** 2 + (x - column) ** 2) / 8) for row, column in centres]
    samples = np.array([np.average(patch, weights=each) for each in weights])
    return (samples - samples.mean()) / np.linalg.norm(samples - samples.mean())


def pca_sift(patch):
    smooth = ndimage.gaussian_filter(patch, 2.3)
    values = np.ravel([(field * window)[1:-1, 1:-1] for field in differences(smooth)])
    return values / np.linalg.norm(values)


def moments(*fields):
    return [
        np.average((x / 20) ** p * (y / 20) ** q * field**degree, weights=disc)
        for field in fields
        for degree in (1, 2)
        for p, q in [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2)]
    ]


def jet(patch):
    padded = np.pad(patch * disc, 20)
    return [
        6.7**n * ndimage.gaussian_filter(padded, 6.7, (down, n - down), radius=40)[40, 40]
        for n in range(1, 5)
        for down in range(n + 1)
    ]


def invariants(patch):
    lx, ly, xx, xy, yy, *higher = jet(patch)
    g = math.hypot(lx, ly)
    w, v = np.array([lx, ly]) / g, np.array([ly, -lx]) / g

    def along(*directions):
        terms = {2: [xx, xy, yy], 3: higher[:4], 4: higher[4:]}[len(directions)]
        product = [1]
        for direction in directions:
            product = np.convolve(product, direction)
        return product @ terms

    inverse = g / (g * g + 0.01)
    return [
        g * g,
        xx + yy,
        xx * lx**2 + 2 * xy * lx * ly + yy * ly**2,
        xx**2 + 2 * xy**2 + yy**2,
        *(along(v, v, v), along(v, v, w), along(v, w, w), along(w, w, w)),
        *(along(v, w) * inverse, along(v, v) * inverse),
        *(g * along(v, v, v, v), g * along(w, w, w, w)),
    ]


def complex_filters(patch):
    z, responses = x + 1j * y, []
    for turns in range(7):
        done = []
        for n in range((6 - turns) // 2 + 1):
            kernel = z ** (n + turns) * z.conj() ** n * np.exp(-(rho**2) / (2 * 4.95**2)) * disc
            kernel -= sum(np.vdot(other, kernel) * other for other in done)
            done.append(kernel / np.linalg.norm(kernel))
            response = (done[-1] * patch).sum()
            responses.append(abs(response) if turns else response.real)
    return responses[1:]


@pytest.mark.parametrize(
    ("method", "twin", "tolerance"),
    [
        # Directions and brightnesses are rounded to 256 codes.
        (d.Gloh(projection=None), gloh, 0.02),
        (d.ShapeContext(), shape_context, 0.02),
        (d.ShapeContext(low=0.4, high=0.8), lambda patch: shape_context(patch, 0.4, 0.8), 0.02),
        (d.Spin(), spin, 0.01),
        (d.CrossCorrelation(), cross_correlation, 1e-4),
        (d.PcaSift(projection=None), pca_sift, 0.01),  # The highest frequencies are dropped.
        (d.Moments(projection=None), moments, 1e-4),
        (d.GradientMoments(projection=None), lambda patch: moments(*differences(patch)), 1e-4),
        (d.SteerableFilters(projection=None), jet, 1e-4),
        (d.DifferentialInvariants(projection=None), invariants, 1e-4),
        (d.DifferentialInvariants(length=8, projection=None), lambda p: invariants(p)[:8], 1e-4),
        (d.ComplexFilters(projection=None), complex_filters, 1e-4),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_descriptor_is_its_definition(patches, method, twin, tolerance):
    for patch, row in zip(patches, method.of_patches(patches), strict=True):
        expected = np.array(twin(normalised(patch.astype(float))))
        assert np.abs(row - expected).max() <= tolerance * np.abs(expected).max()


def test_thirteen_steerable_filters_are_the_jet_of_a_patch_whose_gradient_lies_along_x(patches):
    even = patches + patches[:, ::-1] + 3 * (x / 20).astype(np.float32)  # Ly = 0 and Lx > 0
    whole = d.SteerableFilters(projection=None).of_patches(even)
    steered = d.SteerableFilters(length=13, projection=None).of_patches(np.rot90(even, 1, (1, 2)))
    np.testing.assert_allclose(steered, np.delete(whole, 1, axis=1), atol=1e-4)


def test_pca_sift_projects_its_raw_vector(patches):
    basis = shipped_projection("pca-sift")
    expected = (d.PcaSift(projection=None).of_patches(patches) - basis.mean) @ basis.matrix
    np.testing.assert_allclose(d.PcaSift().of_patches(patches), expected, atol=1e-5)


def test_dsp_sift_is_the_sum_of_its_sizes():
    image = ndimage.gaussian_filter(np.random.default_rng(1).random((300, 300)), 8)
    scene = covaria.Scene(image)
    regions = covaria.Features.from_ellipses([[150 + k, 140, 0.01, 0, 0.01] for k in (0, 20, 40)])

    def histograms(magnification):
        function = d.PatchFunction(lambda p: p.reshape(len(p), -1), magnification=magnification)
        cut = covaria.describe(scene, regions, function, upright=True).descriptors
        down, along = np.gradient(cut.reshape(-1, 32, 32), axis=(1, 2))
        offsets = (np.arange(32) - 15.5) / 6
        cells = np.maximum(1 - np.abs(offsets - np.arange(-1.5, 2)[:, None]), 0)
        cells *= np.exp(-(offsets**2) / 8)
        bins = [hat(turns * 8, 8) for turns in np.arctan2(down, along) / (2 * np.pi)]
        return np.einsum("iy,jx,nyx,nbyx->nijb", cells, cells, np.hypot(along, down), bins)

    summed = sum(map(histograms, np.linspace(0.5, 9, 10)))
    found = covaria.describe(scene, regions, "dsp-sift", upright=True).descriptors / 512
    # Sizes that share a patch share its blur, so the two agree only roughly.
    for row, expected in zip(found, summed, strict=True):
        assert np.linalg.norm(row - clipped(expected, 0.12)) < 0.08
    assert np.linalg.norm(found[0] - clipped(histograms(9)[0], 0.12)) > 0.2


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(0, 3, 2), (1, 1, 1), (7, 50, 33)])
def test_a_linear_map_is_a_matrix_product(rows, inputs, outputs):
    random = np.random.default_rng(2)
    left, right = random.normal(size=(rows, inputs)), random.normal(size=(inputs, outputs))
    np.testing.assert_allclose(LinearMap(right)(left), left @ right, atol=1e-4)

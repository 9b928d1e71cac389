"""Filter banks and projections: many rows times one fixed matrix.

Unlike BLAS, the kernel starts no threads, and a row's result never depends on the other rows.
"""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.compiled.vector import load, splat, store

_PANEL = 16  # outputs at a time. Most maps have too few to fill more.
_ROWS = 4


class LinearMap:
    """Calling it with (n, D) rows multiplies them by a (D, d) matrix, in float32."""

    def __init__(self, matrix: Array) -> None:
        inputs, self._outputs = matrix.shape
        # A Gaussian's far tail would bring denormal numbers, which some processors multiply slowly.
        matrix = np.where(np.abs(matrix) < 1e-20 * np.abs(matrix).max(), 0, matrix)
        padded = np.pad(matrix, [(0, 0), (0, -self._outputs % _PANEL)])
        panels = padded.reshape(inputs, -1, _PANEL).transpose(1, 0, 2)
        self._panels = np.array(panels, np.float32, order="C")

    def __call__(self, rows: Array) -> Array:
        rows = np.require(rows, np.float32, ["C", "W"])
        assert rows.shape[1:] == self._panels.shape[1:2]
        products = np.empty((len(rows), len(self._panels) * _PANEL), np.float32)
        _multiply(rows, self._panels, products)
        return products[:, : self._outputs]

    def on_rows(self, images: Array) -> Array:
        """Map every row of (n, height, D) images, and transpose them: (n, d, height)."""
        count, height, width = images.shape
        return self(images.reshape(-1, width)).reshape(count, height, self._outputs).swapaxes(1, 2)

    def on_both_axes(self, images: Array) -> Array:
        """A separable filter, from (n, D, D) images to (n, d, d)."""
        return self.on_rows(self.on_rows(images))


@kernel
def _multiply(rows: Array, panels: Array, products: Array) -> None:
    last = len(rows) - 1
    for index in range(len(panels)):
        panel = panels[index]
        for top in range(0, len(rows), _ROWS):
            # Past the end, the last row stands in.
            second, third, fourth = min(top + 1, last), min(top + 2, last), min(top + 3, last)
            row_a, row_b, row_c, row_d = rows[top], rows[second], rows[third], rows[fourth]
            a = b = c = d = splat(0.0, _PANEL)
            for at in range(len(row_a)):
                weights = load(panel, at * _PANEL, _PANEL)
                a += row_a[at] * weights
                b += row_b[at] * weights
                c += row_c[at] * weights
                d += row_d[at] * weights
            store(products[top], index * _PANEL, a)
            store(products[second], index * _PANEL, b)
            store(products[third], index * _PANEL, c)
            store(products[fourth], index * _PANEL, d)

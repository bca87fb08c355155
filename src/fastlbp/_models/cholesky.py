"""Solving large positive definite systems in float32.

NumPy solves in float64 alone, has no triangular solver, and needs the whole matrix. Done in blocks, nearly all of
the work is float32 matrix products, which is several times as fast, and only the lower triangle ever exists.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastlbp._core.run.lazy import pieces

Matrix = NDArray[np.float32]

_BLOCK = 192


class Cholesky:
    """The factor L of a positive definite matrix L @ L.T.

    Parameters
    ----------
    size : int
    lower_rows : callable
        Given a slice, it returns a new array with those rows of the matrix, up to column ``slice.stop``.
    """

    def __init__(self, size: int, lower_rows: Callable[[slice], Matrix]) -> None:
        # For each block of rows: which they are, their part left of the diagonal, and the inverse of the rest.
        self._blocks: list[tuple[slice, Matrix, Matrix]] = []
        for rows in pieces(0, size, _BLOCK):
            band = lower_rows(rows)
            left = self.whiten(band[:, : rows.start])
            diagonal = np.linalg.cholesky(band[:, rows].astype(np.float64) - left @ left.T)
            self._blocks.append((rows, left, np.linalg.inv(diagonal).astype(np.float32)))

    def whiten(self, vectors: Matrix) -> Matrix:
        """``vectors @ inverse(L).T``: rows whose scatter was the matrix get the identity as theirs."""
        result = np.empty(vectors.shape, np.float32)
        for rows, left, inverse in self._blocks:
            result[:, rows] = (vectors[:, rows] - result[:, : rows.start] @ left.T) @ inverse.T
        return result

    def back_substitute(self, columns: Matrix) -> Matrix:
        """``inverse(L).T @ columns``."""
        result = columns.astype(np.float32, order="C")
        for rows, left, inverse in reversed(self._blocks):
            result[rows] = inverse.T @ result[rows]
            result[: rows.start] -= left.T @ result[rows]
        return result

    def solve(self, columns: Matrix) -> Matrix:
        """``inverse(matrix) @ columns``."""
        return self.back_substitute(self.whiten(columns.T).T)

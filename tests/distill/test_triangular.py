"""The direct calls of LAPACK, against NumPy."""

import numpy as np
import pytest

from cvxprune.distill import triangular


@pytest.mark.parametrize("size", [1, 7, 130])
def test_factor_solve_and_inverse(size):
    rng = np.random.default_rng(size)
    matrix = np.atleast_2d(np.cov(rng.normal(size=(size, 3 * size))))
    lower = np.linalg.cholesky(matrix)
    factor = triangular.factorise(matrix.copy(order="F"))
    np.testing.assert_allclose(np.tril(factor), lower, atol=1e-12)
    np.testing.assert_allclose(triangular.inverse(factor) @ matrix, np.eye(size), atol=1e-10)
    for right in (rng.normal(size=size), rng.normal(size=(size, 3))):
        np.testing.assert_allclose(lower @ triangular.solve(factor, right), right, atol=1e-10)
        found = triangular.solve(factor, right, transposed=True)
        np.testing.assert_allclose(lower.T @ found, right, atol=1e-10)


def test_an_indefinite_matrix_is_an_error():
    with pytest.raises(np.linalg.LinAlgError):
        triangular.factorise(np.array([[1.0, 2], [2, 1]], order="F"))

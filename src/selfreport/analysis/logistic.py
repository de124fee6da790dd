"""Logistic regression with a ridge penalty of 1, to convergence.

Unscaled activations are too badly conditioned for first-order solvers, hence Newton steps. Small problems are solved
by factoring the Hessian. Large ones use conjugate gradients, made quick by treating exactly the few directions in which
activations vary most. Both reach the same optimum.
"""

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

_LARGE_FROM = 1024
_RANK = 256
# A Newton step predicts how far the objective lies above its minimum.
_RELATIVE_GAP = 1e-7
_MOST_STEPS = 200
# Rows with less than this share of the mean curvature are left out of the Hessian, though never out of the gradient.
_NEGLIGIBLE = 1e-2
# Leaving rows out copies the others, which pays only if their share is small enough.
_WORTH_COPYING_BELOW = 0.7


class Features:
    """Rows of activations. Several fits to the same rows share the preparation."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self._mean = rows, rows.mean(axis=0, dtype=np.float64)

    def fit(self, labels: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the bias."""
        weights, bias = (
            self._by_gradients(labels) if min(self.rows.shape) >= _LARGE_FROM else self._by_factoring(labels)
        )
        return weights, float(bias - self._mean @ weights)

    @cached_property
    def _in_own_span(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The optimum lies in the span of the rows, so a wide problem is solved exactly in that smaller space."""
        centred = self.rows - self._mean
        if len(centred) >= centred.shape[1]:
            return centred, None
        basis, triangle = linalg.qr(centred.T, mode="economic")
        return triangle.T, basis

    def _by_factoring(self, labels: np.ndarray) -> tuple[np.ndarray, float]:
        rows, basis = self._in_own_span
        fitted = LogisticRegression(C=1.0, solver="newton-cholesky", tol=1e-7, max_iter=_MOST_STEPS).fit(rows, labels)
        return fitted.coef_[0] if basis is None else basis @ fitted.coef_[0], fitted.intercept_[0]

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The leading directions [width, rank], the rows' coordinates in them with a column of ones, and the rest.

        The huge directions are kept in float64, so the rest loses nothing that matters in float32.
        """
        rest = (self.rows - self._mean.astype(np.float32)).astype(np.float32, copy=False)
        sample = rest[np.random.default_rng(0).choice(len(rest), _RANK, replace=False)]
        basis = linalg.qr(sample.T, mode="economic")[0]
        basis = linalg.qr((rest @ basis).T.dot(rest).T, mode="economic")[0]
        leading = rest @ basis
        rest -= leading @ basis.T
        return basis.astype(float), np.column_stack([leading, np.ones(len(rest))]).astype(float), rest

    def _by_gradients(self, labels: np.ndarray) -> tuple[np.ndarray, float]:
        basis, leading, rest = self._split
        rank, signs = leading.shape[1], 2.0 * labels - 1
        penalty = np.ones(rank + rest.shape[1])
        penalty[rank - 1] = 0  # the bias
        squared_lengths = np.einsum("ij,ij->i", rest, rest)
        solution, margins = np.zeros(len(penalty)), np.zeros(len(rest))

        def objective(solution: np.ndarray, margins: np.ndarray) -> float:
            return float(np.logaddexp(0, -signs * margins).sum() + penalty @ solution**2 / 2)

        for _ in range(_MOST_STEPS):
            chances = expit(margins)
            gradient = _times_rows(leading, rest, chances - labels) + penalty * solution
            curvature = chances * (1 - chances)
            step = _newton_step(leading, rest, squared_lengths, curvature, penalty, gradient)
            change, value, gain = _rows_times(leading, rest, step), objective(solution, margins), -gradient @ step
            size = min(
                2.0 ** np.arange(-12, 2.5, 0.5), key=lambda t: objective(solution + t * step, margins + t * change)
            )
            solution, margins = solution + size * step, margins + size * change
            if gain < _RELATIVE_GAP * value:
                return basis @ solution[: rank - 1] + _projected_out(basis, solution[rank:]), solution[rank - 1]
        return self._by_factoring(labels)


def _projected_out(basis: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return vector - basis @ (basis.T @ vector)


def _rows_times(leading: np.ndarray, rest: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return leading @ vector[: leading.shape[1]] + rest @ vector[leading.shape[1] :].astype(np.float32)


def _times_rows(leading: np.ndarray, rest: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.concatenate([values @ leading, values.astype(np.float32) @ rest])


def _newton_step(
    leading: np.ndarray,
    rest: np.ndarray,
    squared_lengths: np.ndarray,
    curvature: np.ndarray,
    penalty: np.ndarray,
    gradient: np.ndarray,
) -> np.ndarray:
    rank, shape = leading.shape[1], (len(gradient), len(gradient))
    typical = 1 + curvature @ squared_lengths / rest.shape[1]
    active = curvature > _NEGLIGIBLE * curvature.mean()
    if active.mean() < _WORTH_COPYING_BELOW:
        leading, rest, curvature = leading[active], rest[active], curvature[active]
    scaled = leading * np.sqrt(curvature)[:, None]
    exact = linalg.cho_factor(scaled.T @ scaled + np.diag(penalty[:rank] + 1e-10))
    hessian = LinearOperator(
        shape,
        lambda v: _times_rows(leading, rest, curvature * _rows_times(leading, rest, v)) + penalty * v,
        dtype=float,
    )
    inverse = LinearOperator(
        shape, lambda v: np.concatenate([linalg.cho_solve(exact, v[:rank]), v[rank:] / typical]), dtype=float
    )
    return cg(hessian, -gradient, M=inverse, rtol=0.03, maxiter=60)[0]

"""Three linear truth probes, as scikit-learn estimators. Each comes down to one weight vector and a bias."""

from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression


def fit_logistic(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression with a ridge penalty of 1, to convergence.

    Unscaled activations are too badly conditioned for first-order solvers, hence Newton steps. The optimum lies in
    the span of the rows, so a wide problem is solved exactly in that smaller space.
    """
    mean = features.mean(axis=0, dtype=np.float64)
    centred = features - mean
    basis = None
    if len(centred) < centred.shape[1]:
        basis, triangle = linalg.qr(centred.T, mode="economic")
        centred = triangle.T
    fitted = LogisticRegression(C=1.0, solver="newton-cholesky", tol=1e-7, max_iter=200).fit(centred, labels)
    weights = fitted.coef_[0] if basis is None else basis @ fitted.coef_[0]
    return weights, float(fitted.intercept_[0] - mean @ weights)


class LinearProbe(ClassifierMixin, BaseEstimator):
    weights_: np.ndarray
    bias_: float
    classes_ = np.array([0, 1])

    def decision_function(self, activations: np.ndarray) -> np.ndarray:
        return activations @ self.weights_ + self.bias_

    def predict_proba(self, activations: np.ndarray) -> np.ndarray:
        true = expit(self.decision_function(activations))
        return np.stack([1 - true, true], axis=1)

    def predict(self, activations: np.ndarray) -> np.ndarray:
        return (self.decision_function(activations) > 0).astype(int)

    def _fit_projections(self, activations: np.ndarray, labels: np.ndarray, directions: np.ndarray) -> Self:
        """Classifies by the projections on [width, k] directions, standardised so that their length is irrelevant."""
        spread = (activations @ directions).std(axis=0)
        directions = directions / np.where(spread > 0, spread, 1)
        weights, self.bias_ = fit_logistic(activations @ directions, labels)
        self.weights_ = directions @ weights
        return self


class LogisticProbe(LinearProbe):
    """`lr`: ridge logistic regression on unscaled activations."""

    def fit(self, activations: np.ndarray, labels: np.ndarray) -> Self:
        self.weights_, self.bias_ = fit_logistic(activations, labels)
        return self


class MassMeanProbe(LinearProbe):
    """`mm` (Marks and Tegmark 2024): the projection on the difference between the class means."""

    def fit(self, activations: np.ndarray, labels: np.ndarray) -> Self:
        return self._fit_projections(activations, labels, mean_difference(activations, labels)[:, None])


class TruthPolarityProbe(LinearProbe):
    """`ttpd` (Bürger et al. 2024): a truth direction that holds for both polarities, and a polarity direction."""

    def fit(
        self, activations: np.ndarray, labels: np.ndarray, polarity: np.ndarray, topics: np.ndarray | None = None
    ) -> Self:
        centred = activations - activations.mean(axis=0, dtype=np.float64)
        for topic in np.unique(topics) if topics is not None else ():
            rows = topics == topic
            # Centring a topic that has one label would remove the truth direction itself.
            if len(np.unique(labels[rows])) == 2:
                centred[rows] -= centred[rows].mean(axis=0)
        truth = 2.0 * labels - 1
        self.truth_direction_ = np.linalg.lstsq(np.stack([truth, truth * polarity], axis=1), centred)[0][0]
        polarity_direction, _ = fit_logistic(activations, (polarity > 0).astype(int))
        directions = np.stack([self.truth_direction_, polarity_direction], axis=1)
        return self._fit_projections(activations, labels, directions)


def mean_difference(activations: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of the rows labelled 1, less that of the rows labelled 0."""
    ones, zeros = (activations[labels == label].mean(axis=0, dtype=np.float64) for label in (1, 0))
    return ones - zeros

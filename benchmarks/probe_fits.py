"""The three probes at a large model's size, against scikit-learn run to convergence. The activations are synthetic."""

import sys
import time

import numpy as np
import psutil
from scipy.fft import dct
from sklearn.linear_model import LogisticRegression
from timing import compare

from selfreport.analysis.logistic import Features
from selfreport.analysis.probes import LogisticProbe, MassMeanProbe, TruthPolarityProbe

ROWS, WIDTH, LAYERS = 9000, 4096, 32
LABELS, POLARITY = np.random.default_rng(0).integers(2, size=(2, ROWS))
TIMED = (8, 24)


def activations(layer: int) -> np.ndarray:
    """A power-law spectrum with a few huge coordinates, as real models have. Truth grows clearer with depth."""
    sources = np.random.default_rng(layer + 1).standard_normal((ROWS, WIDTH), dtype=np.float32)
    sources[:, 20:40] += (0.7 * layer / LAYERS * (2 * LABELS - 1))[:, None]
    sources[:, 10:20] += (2 * POLARITY - 1)[:, None]
    sources *= 30 * np.arange(1, WIDTH + 1) ** -0.7
    rows = dct(sources, norm="ortho", overwrite_x=True)
    rows[:, :3] = 100 * rows[:, :3] + 500
    return rows


def ours(rows: np.ndarray) -> tuple[np.ndarray, float]:
    features = Features(rows)
    MassMeanProbe().fit(features, LABELS)
    TruthPolarityProbe().fit(features, LABELS, 2 * POLARITY - 1)
    probe = LogisticProbe().fit(features, LABELS)
    return probe.weights_, probe.bias_


def theirs(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Only the two large fits, which favours this side. The default solver does not converge on such rows."""
    mean = rows.mean(axis=0, dtype=float)
    fits = [
        LogisticRegression(solver="newton-cholesky", tol=1e-7).fit(rows - mean, labels) for labels in (LABELS, POLARITY)
    ]
    return fits[0].coef_[0], fits[0].intercept_[0] - mean @ fits[0].coef_[0]


def case(_: object) -> bool:
    layers, fits = [activations(layer) for layer in TIMED], {}

    def timed(side):
        return lambda: fits.update({side: [side(rows) for rows in layers]})

    fast = compare(
        f"three probes on {len(TIMED)} layers of {ROWS:,} × {WIDTH:,}", timed(ours), timed(theirs), 4, rounds=1
    )
    same = True
    for rows, *pair in zip(layers, fits[ours], fits[theirs], strict=True):
        margins = [(rows @ weights + bias) * (2 * LABELS - 1) for weights, bias in pair]
        losses = [np.logaddexp(0, -own).sum() + fit[0] @ fit[0] / 2 for own, fit in zip(margins, pair, strict=True)]
        right = [(own > 0).mean() for own in margins]
        print(f"Objective {losses[0]:.5f} against {losses[1]:.5f}; accuracy {right[0]:.4f} against {right[1]:.4f}.")
        same &= losses[0] < losses[1] * (1 + 1e-5) and right[0] == right[1]
    process, peak, start = psutil.Popen([sys.executable, __file__]), 0, time.perf_counter()
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    print(f"All {LAYERS} layers, with making their rows: {time.perf_counter() - start:.0f} s and {peak / 1e9:.1f} GB.")
    return fast and same and peak < 3e9 and process.returncode == 0


if __name__ == "__main__":
    for layer in range(LAYERS):
        ours(activations(layer))

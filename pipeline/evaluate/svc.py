"""The RBF support vector classifier (C = 1, gamma = 1 / features), exact or approximated.

Both classes weigh the same in total. Otherwise the best answer to a rare outcome is "never", and
the scores are the solver's rounding noise. With even classes this is the unweighted SVC.
"""

import numpy as np
from scipy import linalg
from scipy.special import expit
from sklearn.svm import SVC

from pipeline.evaluate.examples import Examples

EXACT_MAX_ROWS = 2_000
LANDMARKS = 256
_LANDMARK_CANDIDATES = 3_000
# The hinge is rounded over these widths in turn, so that Newton's method applies.
_ROUNDINGS = (0.4, 0.1)
_CURVATURE_ROWS = 4_000
_MAX_NEWTON_STEPS = 25


def rbf_svc(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    total = train.counts.sum() / 2
    even = Examples(
        train.features,
        train.positives * total / train.positives.sum(),
        train.negatives * total / train.negatives.sum(),
    )
    if len(train.features) > EXACT_MAX_ROWS:
        return _approximate(even, test, seed)
    features, labels, weights = even.weighted()
    return SVC(gamma="auto").fit(features, labels, sample_weight=weights).decision_function(test)


def _approximate(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    """Nystroem's method: a linear SVC on the kernel's values at a few landmark rows."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(train.features))
    landmarks = _landmarks(train.features[order[:_LANDMARK_CANDIDATES]], random)
    strengths, directions = np.linalg.eigh(_kernel(landmarks, landmarks).astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    whitening = (directions[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    mapped = np.ones((len(order), kept.sum() + 1), np.float32)
    mapped[:, 1:] = _kernel(train.features[order], landmarks) @ whitening
    coefficients = _minimize_hinge(Examples(mapped, train.positives[order], train.negatives[order]))
    return _kernel(test, landmarks) @ (whitening @ coefficients[1:]) + coefficients[0]


def _landmarks(candidates: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each is drawn by how badly the earlier ones stand for it (randomly pivoted Cholesky).

    An even draw would miss the long tails, and the exact SVC does not.
    """
    kernel = _kernel(candidates, candidates)
    factor = np.zeros((LANDMARKS, len(kernel)), np.float32)
    unexplained, chosen = np.ones(len(kernel)), []
    for step in range(LANDMARKS):
        pivot = random.choice(len(kernel), p=unexplained / unexplained.sum())
        chosen.append(pivot)
        residual = kernel[pivot] - factor[:step, pivot] @ factor[:step]
        factor[step] = residual / np.sqrt(unexplained[pivot])
        unexplained -= np.square(factor[step])
        unexplained[unexplained < 1e-4] = 0  # the rest is rounding error
        if not unexplained.any():
            break
    return candidates[chosen]


def _kernel(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    gamma = 1 / rows.shape[1]
    exponent = rows @ (2 * gamma * landmarks.T)
    exponent -= gamma * np.square(rows).sum(axis=1, keepdims=True)
    exponent -= gamma * np.square(landmarks).sum(axis=1)
    # Below this, float32 values turn subnormal and every later product crawls.
    return np.exp(np.clip(exponent, -30, 0, out=exponent), out=exponent)


def _minimize_hinge(train: Examples) -> np.ndarray:
    """The first feature is the intercept, which goes all but unpenalized."""
    features = train.features
    penalty = np.r_[1e-3, np.ones(features.shape[1] - 1)]
    coefficients, decisions = np.zeros(len(penalty)), np.zeros(len(features))
    for rounding in _ROUNDINGS:
        loss = _hinge(train, decisions, rounding) + penalty @ coefficients**2 / 2
        for _ in range(_MAX_NEWTON_STEPS):
            gradient, curvature = _derivatives(train, decisions, rounding)
            gradient += penalty * coefficients
            step = linalg.cho_solve(linalg.cho_factor(curvature + np.diag(penalty)), -gradient)
            change = features @ step.astype(np.float32)
            previous = loss
            for length in 0.5 ** np.arange(20):
                moved = coefficients + length * step, decisions + length * change
                loss = _hinge(train, moved[1], rounding) + penalty @ moved[0] ** 2 / 2
                if loss < previous:
                    break
            coefficients, decisions = moved
            if previous - loss < 2e-4 * loss:
                break
    return coefficients


def _hinge(train: Examples, decisions: np.ndarray, rounding: float) -> float:
    def rounded(shortfall: np.ndarray) -> np.ndarray:
        return np.maximum(shortfall, 0) + rounding * np.log1p(np.exp(-np.abs(shortfall) / rounding))

    return train.positives @ rounded(1 - decisions) + train.negatives @ rounded(1 + decisions)


def _derivatives(
    train: Examples, decisions: np.ndarray, rounding: float
) -> tuple[np.ndarray, np.ndarray]:
    """The exact gradient, and the curvature as a sample of the rows shows it."""
    too_low, too_high = expit((1 - decisions) / rounding), expit((1 + decisions) / rounding)
    slope = train.negatives * too_high - train.positives * too_low
    bend = train.positives * too_low * (1 - too_low) + train.negatives * too_high * (1 - too_high)
    # Rows are drawn evenly along the running total of their bend, and then count alike.
    share = bend.sum() / min(_CURVATURE_ROWS, 4 * len(bend))
    draws = np.diff(np.floor(bend.cumsum() / max(share, 1e-300)), prepend=0)
    rows = np.flatnonzero(draws)
    sample = train.features[rows].astype(np.float64) * np.sqrt(draws[rows, None])
    gradient = (slope.astype(np.float32) @ train.features).astype(np.float64)
    return gradient, sample.T @ sample * (share / rounding)

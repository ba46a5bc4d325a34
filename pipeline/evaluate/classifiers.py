"""The papers' classifiers. Each learns from standardized examples and scores test rows.

Scores are probabilities, except the SVC's. Fitting on weighted distinct rows gives the model that
the repeated rows would, except for the random forest, which is only given single rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from pipeline.compute.device import best_device
from pipeline.compute.distances import nearest_neighbours
from pipeline.evaluate.examples import Examples
from pipeline.evaluate.mlp import mlp
from pipeline.evaluate.svc import rbf_svc

Classifier = Callable[[Examples, np.ndarray, int], np.ndarray]

NEIGHBOURS = 5
_KD_TREE_MAX_FEATURES = 24
_NEWTON_MAX_FEATURES = 300


def logistic_regression(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    """Liblinear's objective, which penalizes the intercept too, by a quicker solver."""
    narrow = train.features.shape[1] <= _NEWTON_MAX_FEATURES
    model = LogisticRegression(
        fit_intercept=False, solver="newton-cholesky" if narrow else "newton-cg", max_iter=500
    )
    with_intercept = Examples(_with_ones(train.features), train.positives, train.negatives)
    return _fit_and_score(model, with_intercept, _with_ones(test))


def decision_tree(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    return _fit_and_score(DecisionTreeClassifier(random_state=seed), train, test)


def naive_bayes(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    if not train.features.any():
        return np.full(len(test), train.positives.sum() / train.counts.sum())
    precise = Examples(train.features.astype(np.float64), train.positives, train.negatives)
    return _fit_and_score(GaussianNB(), precise, test.astype(np.float64))


def k_nearest(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    """The share of positives among the five nearest rows; equal rows are drawn by lot."""
    nearest = _nearest(train.features, test, min(NEIGHBOURS, len(train.features)))
    positives, negatives = train.positives[nearest], train.negatives[nearest]
    available = positives + negatives
    taken = np.clip(NEIGHBOURS - (available.cumsum(axis=1) - available), 0, available)
    drawn = np.random.default_rng(seed).hypergeometric(
        *(counts.astype(np.int64) for counts in (positives, negatives, taken))
    )
    return drawn.sum(axis=1) / taken.sum(axis=1)


def random_forest(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    features, labels, _ = train.weighted()
    return RandomForestClassifier(random_state=seed).fit(features, labels).predict_proba(test)[:, 1]


def gradient_boosting(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    """Friedman's 100 trees of depth 3, on histograms so that large tables stay quick."""
    model = HistGradientBoostingClassifier(max_depth=3, early_stopping=False, random_state=seed)
    features, labels, _ = train.weighted()
    return model.fit(features, labels).predict_proba(test)[:, 1]


def xgboost(train: Examples, test: np.ndarray, seed: int) -> np.ndarray:
    return _fit_and_score(XGBClassifier(random_state=seed), train, test)


PAPER_A: dict[str, Classifier] = {
    "Logistic regression": logistic_regression,
    "Decision tree": decision_tree,
    "Nearest neighbours": k_nearest,
    "Naive Bayes": naive_bayes,
    "SVC": rbf_svc,
    "MLP": mlp,
}
PAPER_B: dict[str, Classifier] = {
    "Decision tree": decision_tree,
    "Random forest": random_forest,
    "Logistic regression": logistic_regression,
    "MLP": mlp,
    "Gradient boosting": gradient_boosting,
    "Nearest neighbours": k_nearest,
    "XGBoost": xgboost,
}


def _fit_and_score(model: Any, train: Examples, test: np.ndarray) -> np.ndarray:
    features, labels, weights = train.weighted()
    return model.fit(features, labels, sample_weight=weights).predict_proba(test)[:, 1]


def _with_ones(features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, np.ones(len(features))])


def _nearest(train: np.ndarray, test: np.ndarray, count: int) -> np.ndarray:
    """With few features and no GPU, a tree is several times quicker than brute force."""
    if train.shape[1] > _KD_TREE_MAX_FEATURES or best_device().type != "cpu":
        return nearest_neighbours(test, train, count).indices
    tree = KDTree(train, leafsize=32, balanced_tree=False)
    return tree.query(test, k=range(1, count + 1))[1]

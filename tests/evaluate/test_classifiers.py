"""Each classifier on weighted distinct rows, against scikit-learn on the repeated rows."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pipeline.evaluate.classifiers import PAPER_A, PAPER_B
from pipeline.evaluate.examples import Examples
from pipeline.evaluate.svc import EXACT_MAX_ROWS


def draw(rows, width, seed):
    """A ring of positives, which no straight line finds."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, width)).astype(np.float32)
    return features, random.binomial(1, expit(np.square(features[:, :2]).sum(axis=1) - 3.5))


def collapsed(features, labels):
    distinct, of_row = np.unique(features, axis=0, return_inverse=True)
    return Examples(distinct, np.bincount(of_row, labels), np.bincount(of_row, 1 - labels))


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("Logistic regression", LogisticRegression(solver="liblinear", tol=1e-8)),
        ("Decision tree", DecisionTreeClassifier(random_state=0)),
        ("Naive Bayes", GaussianNB()),
        ("SVC", SVC(gamma="auto", class_weight="balanced")),
    ],
)
def test_distinct_rows_give_the_model_of_the_repeated_rows(name, plain):
    features, labels = draw(800, 2, seed=0)
    features = features.round() * np.float32([1, 50])
    test, scaler = features[:100], StandardScaler().fit(features)
    plain.fit(scaler.transform(features), labels)
    scaled = scaler.transform(test)
    expected = (
        plain.decision_function(scaled) if name == "SVC" else plain.predict_proba(scaled)[:, 1]
    )

    found = PAPER_A[name](*collapsed(features, labels).standardized(test), 0)

    assert found == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("width", [3, 40], ids=["tree", "brute force"])
def test_nearest_neighbours_match_scikit_learn(width):
    (features, labels), (test, _) = draw(300, width, seed=0), draw(50, width, seed=1)
    expected = KNeighborsClassifier().fit(features, labels).predict_proba(test)[:, 1]
    found = PAPER_A["Nearest neighbours"](Examples.of(features, labels), test, 0)
    assert found == pytest.approx(expected)


def test_copies_of_a_row_count_as_separate_neighbours():
    train = Examples(np.float32([[0], [1], [2]]), np.array([3, 0, 9]), np.array([0, 7, 0]))
    assert PAPER_A["Nearest neighbours"](train, np.float32([[0], [1]]), 0).tolist() == [0.6, 0]


def test_the_approximate_svc_ranks_like_the_exact_one():
    (features, labels), (test, truth) = draw(EXACT_MAX_ROWS + 500, 6, seed=0), draw(3000, 6, seed=1)
    exact = SVC(gamma="auto", class_weight="balanced").fit(features, labels).decision_function(test)
    found = PAPER_A["SVC"](Examples.of(features, labels), test, 0)
    assert roc_auc_score(truth, found) == pytest.approx(roc_auc_score(truth, exact), abs=0.01)
    assert np.corrcoef(found, exact)[0, 1] > 0.95


def test_the_mlp_learns_a_curve_from_counts_and_repeats_itself():
    (features, labels), (test, truth) = draw(3000, 2, seed=0), draw(2000, 2, seed=1)
    train = collapsed((features * 2).round() / 2, labels)
    found = PAPER_A["MLP"](train, test, 0)
    ceiling = roc_auc_score(truth, np.square(test).sum(axis=1))
    assert roc_auc_score(truth, found) > ceiling - 0.02
    assert found.mean() == pytest.approx(truth.mean(), abs=0.03)
    assert (PAPER_A["MLP"](train, test, 0) == found).all()


@pytest.mark.parametrize("name", PAPER_A | PAPER_B)
def test_a_table_generalized_to_a_single_class_still_gets_scores(name):
    train = Examples(np.float32([[5, 1]]), np.array([20.0]), np.array([60.0]))
    scores = (PAPER_A | PAPER_B)[name](*train.standardized(np.float32([[5, 1]])), 0)
    assert np.isfinite(scores).all()


def test_scaling_learns_nothing_from_the_test_rows():
    train = Examples(np.float32([[0, 7], [4, 7]]), np.array([1, 0]), np.array([0, 1]))
    scaled, test = train.standardized(np.float32([[202, 9]]))
    assert scaled.features.tolist() == [[-1, 0], [1, 0]]
    assert test.tolist() == [[100, 0]]

import numpy as np
import pytest
from sklearn import metrics

from pipeline.evaluate.folds import deal_copies, deal_patients
from pipeline.evaluate.metrics import Z_95, Scored
from pipeline.evaluate.utility import Metrics


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    labels = random.binomial(1, 0.2, 600)
    return (labels + random.normal(size=600)).round(1), labels, random.integers(1, 5, 600)


def test_auc_of_weighted_tied_scores_matches_scikit_learn(rows):
    scores, labels, weights = rows
    expected = metrics.roc_auc_score(np.repeat(labels, weights), np.repeat(scores, weights))
    assert Scored.of(scores, labels, weights).auc() == pytest.approx(expected)


def test_auc_interval_worked_out_on_paper():
    # The positives beat 1/2 and all of the negatives, which are beaten by all and 1/2 of them.
    # Each of the four rows pulls the AUC of 3/4 by (1/4) / 2, so the variance is 4/64.
    found = Scored.of(np.array([2, 4, 1, 3]), np.array([1, 1, 0, 0])).auc_estimate()
    assert (found.value, found.low, found.high) == pytest.approx((0.75, 0.75 - Z_95 / 4, 1))


def test_repeating_a_patients_rows_does_not_narrow_the_interval(rows):
    scores, labels, _ = rows
    patients = np.repeat(np.arange(600), 4)
    once, repeated = Scored.of(scores, labels), Scored.of(scores[patients], labels[patients])
    assert repeated.auc_estimate(patients).low == pytest.approx(once.auc_estimate().low)
    assert repeated.auc_estimate().low > once.auc_estimate().low + 0.01


def test_mcc_and_its_interval_match_scikit_learn_and_the_bootstrap(rows):
    scores, labels, _ = rows
    found = Scored.of(scores, labels).mcc_estimate(scores > 0.8)
    draws = np.random.default_rng(0).integers(0, 600, (1000, 600))
    resampled = [np.corrcoef(labels[draw], scores[draw] > 0.8)[0, 1] for draw in draws]
    assert found.value == pytest.approx(metrics.matthews_corrcoef(labels, scores > 0.8))
    assert [found.low, found.high] == pytest.approx(
        np.quantile(resampled, [0.025, 0.975]), abs=0.01
    )


def test_the_best_threshold_is_the_best_of_all_cuts(rows):
    scores, labels, weights = rows

    def mcc(cut):
        return metrics.matthews_corrcoef(labels, scores > cut, sample_weight=weights)

    chosen = Scored.of(scores, labels, weights).best_threshold()
    assert mcc(chosen) == pytest.approx(max(map(mcc, np.unique(scores))))


def test_a_folds_own_labels_do_not_move_its_threshold(rows):
    scores, labels, _ = rows
    folds = np.arange(600) % 3
    tampered = np.where(folds == 0, scores > -1, labels)
    before, after = (Scored.of(scores, y).flag_by_other_folds(folds) for y in (labels, tampered))
    assert (before == after)[folds == 0].all()
    assert (before != after)[folds != 0].any()


def test_paper_bs_four_metrics_worked_out_on_paper():
    found = Metrics.of(np.array([1, 0, 1, 0, 0]), np.array([0.9, 0.8, 0.4, 0.3, 0.1]))
    expected = {"accuracy": 3 / 5, "f1": 1 / 2, "auroc": 5 / 6, "auprc": (1 + 2 / 3) / 2}
    assert found.model_dump() == pytest.approx(expected)


def test_patients_stay_in_one_fold_and_a_rare_class_reaches_every_fold():
    patients = np.random.default_rng(0).permutation(np.repeat(np.arange(200), 3))
    labels = np.zeros(600, int)
    labels[np.unique(patients, return_index=True)[1][:10]] = 1
    in_fold = deal_patients(patients, labels, 10, seed=0)
    assert (in_fold.sum(axis=1) == 1).all()
    assert len(set(zip(patients, in_fold.argmax(axis=1), strict=True))) == 200
    assert (labels @ in_fold).tolist() == [1] * 10


def test_copies_are_dealt_by_lot_and_none_is_lost():
    weights, labels = np.full(2000, 10), np.arange(2000) % 2
    copies = deal_copies(weights, labels, 5, seed=0)
    assert (copies.sum(axis=1) == weights).all()
    assert (labels @ copies).tolist() == [2000] * 5
    assert copies.var() == pytest.approx(10 * 0.2 * 0.8, rel=0.1)

import datetime
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel

from pipeline.errors import WardflowError
from pipeline.evaluate.dimensions import ColumnPrediction
from pipeline.evaluate.fidelity import detection_auc, shape_error, shape_errors, trend_error
from pipeline.evaluate.mmd import bandwidth, mmd
from pipeline.evaluate.privacy import closeness, membership
from pipeline.evaluate.space import Space
from pipeline.evaluate.utility import tstr, utility


def test_shape_of_numbers_is_scipys_kolmogorov_smirnov_distance(stays):
    real, other = stays(300), stays(200, seed=1)
    found = shape_errors(real, other)
    for name in ("age", "days", "weight"):
        assert found[name] == pytest.approx(100 * stats.ks_2samp(real[name], other[name]).statistic)


def test_shape_of_categories_worked_out_on_paper():
    real = pd.DataFrame({"ward": ["a", "a", "b", "b", None], "code": [1, 1, 3, 3, 3]})
    other = pd.DataFrame({"ward": ["a", "c", "c", "c", "c"], "code": [2.0] * 5})
    assert shape_errors(real, other) == pytest.approx({"ward": 80, "code": 60})
    assert shape_error(real, other, categorical=["code"]) == pytest.approx(90)


def test_the_same_values_in_other_types_have_no_error():
    days = [datetime.date(2020, 1, day) for day in (1, 2, 9)]
    real = pa.table({"flag": [True, False, True], "n": [1, 2, 5], "day": days, "code": ["7"] * 3})
    other = pa.table(
        {"code": [7, 7, 7], "n": [1.0, 2.0, 5.0], "flag": [1, 0, 1], "day": list(map(str, days))}
    )
    assert (shape_error(real, other), trend_error(real, other)) == pytest.approx((0, 0))


def pair_by_pair(real, other):
    measures = [name for name in real.select_dtypes("number") if real[name].nunique() > 2]

    def levels(frame, name):
        if name not in measures:
            return frame[name].fillna("missing")
        edges = np.histogram_bin_edges(real[name].dropna(), 10)
        return np.where(frame[name].isna(), -1, np.digitize(frame[name], edges))

    def error(a, b):
        if a in measures and b in measures:
            return abs(real[a].corr(real[b]) - other[a].corr(other[b])) / 2
        one, two = (
            pd.DataFrame({a: levels(frame, a), b: levels(frame, b)}).value_counts(normalize=True)
            for frame in (real, other)
        )
        return one.sub(two, fill_value=0).abs().sum() / 2

    return 100 * np.mean([error(a, b) for a, b in combinations(real, 2)])


@pytest.mark.parametrize("codes", [3, 150], ids=["dense", "sparse"])
def test_trend_matches_contingency_tables_made_one_by_one(stays, codes):
    def frame(rows, seed):
        random, made = np.random.default_rng(seed), stays(rows, seed).to_pandas()
        made["code"] = random.integers(0, codes, rows).astype(str)
        return made.assign(weight=made.weight.mask(made.days > 9), sex=made.sex.mask(made.age > 80))

    real, other = frame(400, 0), frame(300, 1)
    assert trend_error(real, other) == pytest.approx(pair_by_pair(real, other))


def test_detection_sees_a_broken_relation_that_shape_cannot(stays, replaced):
    real, other = stays(900), stays(900, seed=1)
    real, other = (replaced(t, "weight", t["age"].to_numpy() * 2) for t in (real, other))
    broken = replaced(other, "weight", np.roll(other["weight"], 1))
    assert shape_error(real, broken) == shape_error(real, other)
    assert detection_auc(real, other) == pytest.approx(0.5, abs=0.05)
    assert detection_auc(real, broken) > 0.9


def test_mmd_matches_scikit_learns_kernel_across_blocks():
    random = np.random.default_rng(0)
    x, y = random.random((1100, 3), np.float32), random.random((300, 3), np.float32) + 0.1
    sigma = bandwidth(x)
    xx, yy, xy = (rbf_kernel(a, b, gamma=0.5 / sigma**2) for a, b in ((x, x), (y, y), (x, y)))
    expected = sum(k[~np.eye(len(k), dtype=bool)].mean() for k in (xx, yy)) - 2 * xy.mean()
    assert sigma == pytest.approx(np.median(pdist(x)), rel=1e-3)
    assert mmd(x, y, sigma) == pytest.approx(expected, abs=1e-5)


def test_column_prediction_matches_one_logistic_regression_a_column():
    random = np.random.default_rng(0)
    points = random.normal(size=(1200, 1)) + random.normal(size=(1200, 6))
    points[:, 3:] = points[:, 3:] > 1
    train, test = np.split(points.astype(np.float32), 2)
    expected = []
    for column in range(6):
        cut, rest = np.median(train[:, column]), np.arange(6) != column
        model = LogisticRegression(tol=1e-8).fit(train[:, rest], train[:, column] > cut)
        expected.append(f1_score(test[:, column] > cut, model.predict(test[:, rest])))
    found = ColumnPrediction(train, test, np.arange(6)).f1_scores(train)
    assert found == pytest.approx(expected, abs=0.005)


def test_means_are_of_scaled_numbers_and_of_categories():
    real = pa.table({"bp_min": [0, 10, 20, 20], "bp_max": [1, 2, 3, 2], "ward": list("aaab")})
    assert Space(real).means(real).tolist() == [0.625, 0.5, 0.75, 0.25]


def test_dcr_matches_scipys_distances(stays):
    real, other = (stays(200, seed).select(["age", "weight"]).to_pandas() for seed in (0, 1))
    other[:20] = real[:20]
    scaled = [(frame - real.min()) / (real.max() - real.min()) for frame in (other, real)]
    found = closeness(Space(pa.table(real)), pa.table(real), pa.table(other), seed=0)
    assert found.dcr == pytest.approx(np.median(cdist(*scaled).min(axis=1)), rel=1e-4)
    assert found.copies == 0.1


def test_membership_worked_out_on_paper():
    # Members lie 0, 10 and 100 from the synthetic row, and strangers 20 and 30. The best claim is
    # the nearest two: F1 = 4/5. Claiming all five gives 6/8.
    real, holdout, synthetic = (pa.table({"x": x}) for x in ([0, 10, 100], [20, 30], [0]))
    found = membership(Space(real), real, holdout, synthetic, seed=0)
    assert (found.mir, found.mir_by_chance, found.auc.value) == pytest.approx((0.8, 0.75, 2 / 3))


def test_utility_is_judged_on_the_test_rows(stays, replaced):
    train, test = stays(400), stays(400, seed=1)
    upside_down = replaced(train, "readmitted", 1 - train["readmitted"].to_numpy())
    found = utility(train, test, "readmitted")
    assert len(found.by_classifier) == 7
    assert found.mean.auroc > 0.75
    assert utility(upside_down, test, "readmitted").mean.auroc < 0.25
    assert tstr(train, test, "readmitted") > 0.75 > 0.25 > tstr(upside_down, test, "readmitted")


def test_text_where_the_real_table_has_numbers_is_refused_without_quoting_it():
    with pytest.raises(WardflowError, match='Column "age" is int64') as refusal:
        shape_error(pa.table({"age": [1, 2]}), pa.table({"age": ["1", "Maria"]}))
    assert "Maria" not in str(refusal.value)

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats

from pipeline.errors import WardflowError
from pipeline.evaluate import study_results


@pytest.fixture
def scores():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"classifier": np.repeat(["c", "a", "b"], 9), "qi_set": "2"})
    frame["k"], frame["gil"] = np.tile(range(2, 11), 3), np.tile(np.linspace(0, 0.4, 9), 3)
    noise = random.normal(0, np.repeat([0.01, 0.02, 0.04], 9))
    return frame.assign(auc=np.repeat([0.70, 0.72, 0.75], 9) - frame.gil / 10 + noise)


def test_the_tests_match_pingouin(scores):
    found = study_results(scores).statistics["auc"]
    design = {"data": scores, "dv": "auc", "between": "classifier"}
    welch, kruskal = pingouin.welch_anova(**design).iloc[0], pingouin.kruskal(**design).iloc[0]
    pairs = pingouin.pairwise_gameshowell(**design).set_index(["A", "B"])
    assert (found.welch.statistic, found.welch.df[1]) == pytest.approx((welch.F, welch.ddof2))
    assert found.kruskal_wallis.statistic == pytest.approx(kruskal.H)
    assert found.pooled_fit.r == pytest.approx(pingouin.corr(scores.gil, scores.auc).r.iloc[0])
    for pair in found.pairs:
        expected = pairs.pval[tuple(sorted([pair.first, pair.second]))]
        assert pair.games_howell_p == pytest.approx(expected, abs=1e-6)


def test_dscf_is_the_rank_sum_test_on_the_studentized_range(scores):
    auc = dict(list(scores.groupby("classifier").auc))
    for pair in study_results(scores).statistics["auc"].pairs:
        z = stats.ranksums(auc[pair.first], auc[pair.second]).statistic
        assert pair.dscf_p == pytest.approx(stats.studentized_range.sf(abs(z) * 2**0.5, 3, np.inf))


def test_a_summary_and_a_fit_worked_out_on_paper():
    rows = {"classifier": "a", "qi_set": "2", "k": [2, 3, 4], "gil": [0, 0.1, 0.2]}
    found = study_results(pd.DataFrame({**rows, "mcc": [0.5, 0.4, 0.3]})).statistics["mcc"]
    (summary,), fit, margin = found.summaries, found.fits["a"], 4.3027 * 0.1 / 3**0.5
    assert (summary.median, summary.sd, summary.low) == pytest.approx(
        (0.4, 0.1, 0.4 - margin), 1e-3
    )
    assert (fit.slope, fit.intercept, fit.r) == pytest.approx((-1, 0.5, -1))
    assert (found.welch, found.pairs) == (None, [])


def test_scores_that_never_vary_leave_the_tests_undefined(scores):
    found = study_results(scores.assign(auc=0.5)).statistics["auc"]
    assert [found.welch, found.kruskal_wallis, found.pooled_fit, found.pairs[0].dscf_p] == [
        None
    ] * 4


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.rename(columns={"gil": "gill"}), 'column "gil" is not in the table'),
        (lambda s: s.drop(columns="auc"), '"auc" or "mcc" in the name'),
        (lambda s: s.assign(auc=s.auc.mask(s.index == 4)), '"auc" in row 5 is empty'),
        (lambda s: s.assign(auc="high"), "must hold only numbers"),
        (lambda s: s.assign(k=2.5), "not a whole number"),
        (lambda s: pd.concat([s, s]), "appears more than once"),
    ],
)
def test_faulty_results_are_refused(scores, spoil, message):
    with pytest.raises(WardflowError, match=message):
        study_results(spoil(scores))


def test_paper_as_statistics_are_reproduced_from_its_table(shared, wardflow, tmp_path):
    table = shared / "data/modelhealth-paper/table_a2.csv"
    found = wardflow("study", "--results", table, "--report", tmp_path / "a.html", "--json").figures
    mcc, auc = found["statistics"]["test_mcc"], found["statistics"]["test_auc"]
    differences = {(pair["first"], pair["second"]): pair["difference"] for pair in mcc["pairs"]}
    assert round(mcc["welch"]["statistic"], 1) == 897.3
    assert round(mcc["kruskal_wallis"]["statistic"], 1) == 124.1
    assert round(auc["kruskal_wallis"]["statistic"], 1) == 127.6
    assert round(mcc["pooled_fit"]["r"], 3) == -0.185
    assert round(differences["Decision Tree Classifier", "Gaussian NB"], 3) == 0.563

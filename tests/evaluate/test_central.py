import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from pipeline.anonymize import mondrian
from pipeline.errors import WardflowError
from pipeline.evaluate.central import load_model, score_dataset
from pipeline.evaluate.outcome import Outcome


def test_a_release_is_scored_and_its_model_predicts_original_rows(stays):
    release = mondrian(stays(2000), ["age", "sex", "days"], target="readmitted", effort="fast")
    scores, saved = score_dataset(release.table, "readmitted", groups=release.groups)
    fresh = stays(2000, seed=1)
    on_fresh = roc_auc_score(fresh["readmitted"], load_model(saved).predict(fresh))
    assert scores.auc.low < scores.auc.value < scores.auc.high
    assert on_fresh == pytest.approx(scores.auc.value, abs=0.03)
    assert on_fresh > 0.8


def test_a_rare_outcome_gets_a_threshold_of_its_own(stays, replaced):
    table = stays(6000)
    table = replaced(
        table, "readmitted", table["readmitted"].to_numpy() * (np.arange(6000) % 5 == 0)
    )
    scores, saved = score_dataset(table, "readmitted")
    assert load_model(saved).predict(table).max() < 0.5
    assert load_model(saved).flag(table).any()
    assert scores.mcc.low > 0.1


def test_counted_rows_score_like_the_rows_they_stand_for(stays):
    table = stays(4000).drop_columns("weight")
    counted = table.group_by(table.column_names).aggregate([([], "count_all")])
    expected, model = score_dataset(table, "readmitted")
    found, same = score_dataset(
        counted.drop_columns("count_all"), "readmitted", weights=counted["count_all"]
    )
    assert found.rows == 4000
    assert [found.auc.low, found.auc.high] == pytest.approx(
        [expected.auc.low, expected.auc.high], abs=0.005
    )
    assert load_model(same).predict(table) == pytest.approx(
        load_model(model).predict(table), abs=1e-5
    )


def test_groups_stay_in_one_fold(memorizable):
    table, patients = memorizable
    assert score_dataset(table, "label")[0].auc.value > 0.9
    assert score_dataset(table, "label", groups=patients)[0].auc.low < 0.5


def test_each_part_gets_its_own_scores(stays, replaced):
    table, site = stays(3000), np.array(["north"] * 2000 + ["south"] * 990 + ["tiny"] * 10)
    noise = np.random.default_rng(1).permutation(table["readmitted"])
    table = replaced(table, "readmitted", np.where(site == "south", noise, table["readmitted"]))
    parts = score_dataset(table, "readmitted", parts={"site": site})[0].parts["site"]
    assert {name: part.rows for name, part in parts.items()} == {
        "north": 2000,
        "south": 990,
        "tiny": 10,
    }
    assert parts["north"].auc.low > 0.75 > 0.6 > parts["south"].auc.high
    assert "Too few rows" in parts["tiny"].skipped


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ([0] * 100, "only one value"),
        ([None] * 100, "no values"),
        ([1] * 3 + [0] * 97, "Too few rows"),
        (["Yes", "No", "yes", "No"] * 25, "Spell each class one way"),
        (range(100), "100 different values"),
    ],
)
def test_what_cannot_be_scored_says_why(stays, replaced, labels, reason):
    scores, saved = score_dataset(replaced(stays(100), "readmitted", labels), "readmitted")
    assert (scores.rows, scores.auc, saved) == (100, None, None)
    assert reason in scores.skipped


def test_newer_and_damaged_models_are_refused(stays):
    _, saved = score_dataset(stays(100), "readmitted")
    with pytest.raises(WardflowError, match="newer Wardflow"):
        load_model(json.dumps(json.loads(saved) | {"format_version": 99}).encode())
    with pytest.raises(WardflowError, match="damaged"):
        load_model(saved[:-50])


@pytest.mark.parametrize(
    ("values", "positive"),
    [
        ([1.0, 1.0, 0.0], "1"),
        ([True, True, False], "true"),
        (["Yes", "Yes", "No"], "Yes"),
        (["home", "home", "died"], "died"),
        (["NO"] * 30 + [">30"] * 20 + ["<30"] * 10 + ["typo"], "<30"),
    ],
)
def test_the_positive_class_is_the_affirmative_or_the_rarest_that_can_be_scored(values, positive):
    assert Outcome.of(pa.table({"x": values, "y": values}), "y").positive == positive


def test_the_rarest_class_is_judged_by_the_rows_that_counts_stand_for():
    table = pa.table({"age": [1, 2, 3], "left": ["home", "died", "died"]})
    _, saved = score_dataset(table, "left", weights=[500, 20, 20])
    assert load_model(saved).positive == "died"

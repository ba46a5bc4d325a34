import logging

import numpy as np
import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.evaluate import study
from pipeline.evaluate.identifiers import find_identifiers
from pipeline.evaluate.outcome import Outcome
from pipeline.evaluate.risk import row_risks, synthetic_risk
from pipeline.evaluate.study_plan import PAPER_SETS, guessed_sets, paper_sets
from pipeline.evaluate.study_result import StudyResult
from pipeline.files import write_table
from pipeline.report.study import conclusions

QUICK = {"classifiers": ["naive-bayes"], "folds": 3, "synthesis": False, "effort": "fast"}
QUICK_FLAGS = ["--classifiers", "naive-bayes,svc", "--folds", 2, "--no-synthesis", "--k", "2,9"]


def test_the_readmission_columns_get_the_papers_29_versions(stays):
    table = stays(200).rename_columns(["AGE", "SEX", "CURADM_DAYS", "PREVADM_DAYS", "label"])
    result = study(table.append_column("OUTCOME", table["SEX"][::-1]), "label", **QUICK)
    assert result.design.qi_sets == PAPER_SETS
    assert len({(score.qi_set, score.k) for score in result.scores}) == 29
    assert StudyResult.model_validate_json(result.model_dump_json()) == result


def test_default_sets_for_one_hot_and_for_unknown_columns():
    one_hot = ["AGE", "SEX_F", "SEX_M", "CURADM_DAYS", "OUTCOME_H", "OUTCOME_N", "PREVADM_DAYS"]
    assert paper_sets(one_hot)["3a"] == ["AGE", "SEX_F", "SEX_M", "OUTCOME_H", "OUTCOME_N"]
    assert guessed_sets(["dosage", "Gender", "patientAge"]) == {
        "2": ["patientAge", "Gender"],
        "3": ["patientAge", "Gender", "dosage"],
    }


def test_the_lowest_risk_within_the_loss_is_recommended(stays):
    plan = {"qi_sets": [["sex"], ["age", "sex", "days"]], "ks": [2, 20, 700], **QUICK}
    strict, lenient = (
        study(stays(1500), "readmitted", max_auc_loss=loss, **plan).recommendation
        for loss in (0.02, 0.5)
    )
    assert (strict.policy.k, strict.quasi_identifiers) == (20, ["age", "sex", "days"])
    assert strict.policy.highest_risk <= 1 / 20
    assert lenient.policy.k == 700


def test_a_policy_that_hides_nothing_is_not_recommended(stays):
    result = study(stays(1500), "readmitted", qi_sets=[["sex"], ["age", "days"]], ks=[700], **QUICK)
    assert result.options[1].auc_loss < 0.01
    assert result.recommendation.policy is None
    assert next(conclusions(result)).startswith("No policy tried")


def test_scores_come_from_unseen_patients(memorizable):
    table, patients = memorizable
    plan = QUICK | {"classifiers": ["decision-tree"], "qi_sets": [["a"]], "ks": [2]}
    assert study(table, "label", **plan).scores[0].metrics["auc"] > 0.95
    honest = study(table, "label", patients=patients, **plan)
    assert honest.scores[0].metrics["auc"] < 0.6
    assert "no better than chance" in honest.notes[0]


def test_synthesis_joins_the_options_or_says_why_not(stays):
    plan = QUICK | {"synthesis": True, "qi_sets": [["age", "weight"]], "ks": [2]}
    original, _, synthetic = study(stays(600), "readmitted", **plan).options
    assert (synthetic.method, synthetic.gate_passed) == ("tabddpm", True)
    assert synthetic.risk < original.risk / 10
    assert synthetic.cost.released.value > 0.7
    assert "Synthesis was left out" in study(stays(100), "readmitted", **plan).notes[-1]


def test_risk_counts_patients_and_a_copy_is_as_risky_as_the_original():
    assert row_risks(pa.table({"age": [1, 1, 1, 2]}), np.array([0, 0, 1, 2])).tolist() == [
        *[0.5] * 3,
        1,
    ]
    known, patients = pa.table({"age": np.arange(100)}), np.arange(100)
    sides = patients < 80, patients >= 80
    assert synthetic_risk(known, known[:80], patients, *sides) == 1
    assert synthetic_risk(known, known, patients, *sides) == 1 / 80


class InterruptAt(logging.Handler):
    def __init__(self, message):
        super().__init__()
        self.message = message

    def emit(self, record):
        if self.message in record.getMessage():
            raise KeyboardInterrupt


def test_an_interrupted_study_resumes_but_not_on_other_data(stays, replaced, tmp_path, caplog):
    table, plan = stays(200), {"qi_sets": [["age"]], "ks": [2, 5, 9], **QUICK}
    caplog.set_level(logging.INFO, "pipeline")
    logger, interruption = logging.getLogger("pipeline"), InterruptAt("Version 3 of 4")
    logger.addHandler(interruption)
    with pytest.raises(KeyboardInterrupt):
        study(table, "readmitted", resume=tmp_path, **plan)
    logger.removeHandler(interruption)

    caplog.clear()
    assert study(table, "readmitted", resume=tmp_path, **plan) == study(table, "readmitted", **plan)
    assert caplog.text.count("already done") == 2

    caplog.clear()
    corrected = replaced(table, "days", [99, *table["days"].to_pylist()[1:]])
    study(corrected, "readmitted", resume=tmp_path, **plan)
    assert "already done" not in caplog.text


def test_identifiers_are_left_out_and_a_repeated_key_is_refused(stays):
    table, plan = stays(200), {"qi_sets": [["age"]], "ks": [2], **QUICK}
    result = study(table.append_column("stay_id", pa.array(range(200))), "readmitted", **plan)
    assert "stay_id" not in result.design.features
    with pytest.raises(WardflowError, match="give it as --patient"):
        study(table.append_column("patient_nbr", pa.array(np.arange(200) % 150)), "readmitted")


def test_the_row_number_of_a_sorted_file_is_not_learnt_from(stays):
    table = stays(200).sort_by("readmitted").append_column("column_1", [range(200)])
    result = study(table, "readmitted", qi_sets=[["age"]], ks=[2], **QUICK)
    assert result.scores[0].metrics["auc"] < 0.95
    assert result.notes[0] == "Left out as identifiers or free text: column_1."


@pytest.mark.parametrize("name", ["Patient No", "patientid", "SUBJECT_ID", "patient", "local_mrn"])
def test_a_patient_key_is_recognized_however_many_rows_share_it(name):
    with pytest.raises(WardflowError, match="give it as --patient"):
        find_identifiers(pa.table({name: np.arange(500) % 50}), [], None)


def test_names_are_left_out_but_codes_and_measures_stay():
    random, patients = np.random.default_rng(0), np.arange(500) % 100
    table = pa.table(
        {
            "name": [f"name {patient}" for patient in patients],
            "discharge_disposition_id": patients % 26,
            "cost_per_patient": patients * 7,
            "platelets": random.choice(range(100_000, 400_000), 500, replace=False),
        }
    )
    assert find_identifiers(table, [], patients=100) == ["name"]
    assert find_identifiers(table, ["name"], patients=100) == []


@pytest.mark.parametrize("cell", [b"\xff", ["a"], np.float16(1)])
def test_a_column_that_no_model_can_read_is_named(stays, cell):
    with pytest.raises(WardflowError, match='in column "odd"'):
        study(stays(50).append_column("odd", pa.array([cell] * 50)), "readmitted")


def test_the_positive_value_is_found_in_any_case_and_no_other_is_quoted():
    table = pa.table({"age": [1, 2], "result": ["HIV positive", "clear"]})
    assert Outcome.of(table, "result", "CLEAR").positive == "clear"
    with pytest.raises(WardflowError, match="no row has") as refusal:
        Outcome.of(table, "result", "positive")
    assert "HIV" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "readmited"}, 'closest: "readmitted"'),
        ({"target": "weight"}, "different values"),
        ({"positive": "2"}, 'no row has "2"'),
        ({"qi_sets": [["agee"]]}, 'closest: "age"'),
        ({"qi_sets": ["age", "sex"]}, "as lists"),
        ({"qi_sets": [["readmitted"]]}, "cannot be a quasi-identifier"),
        ({"ks": [1]}, "each k must be from 2"),
        ({"ks": [201]}, "number of patients, 200"),
        ({"ks": range(2, 150)}, "the limit is 200"),
        ({"folds": 1}, "--folds"),
        ({"classifiers": ["svm"]}, 'closest: "svc"'),
        ({"patients": [1, 2]}, "2 patient keys for 200 rows"),
    ],
)
def test_bad_settings_are_refused(stays, settings, message):
    with pytest.raises(WardflowError, match=message):
        study(stays(200), **({"target": "readmitted"} | settings))


@pytest.mark.parametrize(("positives", "message"), [(0, "only one value"), (4, "has 4 patients")])
def test_a_missing_or_rare_class_is_refused(stays, replaced, positives, message):
    with pytest.raises(WardflowError, match=message):
        study(replaced(stays(200), "readmitted", np.arange(200) < positives), "readmitted")


def test_the_command_writes_scores_that_give_the_same_statistics(stays, wardflow, tmp_path):
    source, scores, report = (tmp_path / name for name in ("in.csv", "scores.csv", "study.html"))
    write_table(stays(200), source)
    arguments = [source, "--target", "readmitted", "--qi", "age", "--qi", "age,sex", *QUICK_FLAGS]

    found = wardflow("study", *arguments, "--scores", scores, "--report", report, "--json").figures

    assert set(tmp_path.iterdir()) == {source, scores, report}
    assert found["design"]["qi_sets"] == {"1": ["age"], "2": ["age", "sex"]}
    again = wardflow("study", "--results", scores, "--report", report, "--json").figures
    assert again["statistics"] == found["statistics"]


def test_the_command_never_writes_over_its_input(stays, wardflow, tmp_path):
    write_table(stays(50), source := tmp_path / "in.csv")
    before = source.read_bytes()
    for option in ("--report", "--scores"):
        assert wardflow("study", source, "--target", "readmitted", option, source).code == 1
    assert source.read_bytes() == before

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.synthesize_gate import overtrained, with_near_copies, without_rare_values
from pipeline.errors import WardflowError
from pipeline.synthesize import GateResult, Role, SynthesisPolicy, fit_generator, run_gate
from pipeline.synthesize.gate.membership import check_membership
from pipeline.synthesize.gate.panel import FALSE_ALARM, Panel, highest_share_by_chance
from tests.synthesize.tables import clinic, readmissions, survey


def failures(fitted, table, sample, patients=None):
    if not isinstance(sample, pa.Table):
        sample = pa.Table.from_pandas(sample, table.schema, safe=False)
    gate = run_gate(fitted, table, sample, patients=patients)
    names = {check.name for check in gate.checks if not check.passed}
    assert gate.passed == (not names)
    return names


@pytest.fixture(scope="module")
def honest(fitted):
    return fitted.generator.sample(2000, seed=0).to_pandas()


def test_an_honest_sample_passes(table, fitted, honest):
    assert failures(fitted, table, honest) == set()


def test_fresh_real_rows_pass(table, fitted):
    fresh = without_rare_values(clinic(2000, seed=1).to_pandas(), fitted)

    assert failures(fitted, table, fresh) == set()


def test_the_training_rows_themselves_fail(table, fitted):
    copies = table.filter(fitted.roles == Role.TRAIN)

    assert failures(fitted, table, copies) == {
        "rare_values",
        "copies",
        "closer_to_training",
        "closest_percent",
        "membership_by_distance",
    }


def test_exact_copies_of_one_percent_fail(table, fitted, honest):
    sample = with_near_copies(honest, table.to_pandas(), fitted, share=0.01, noise=0, seed=0)

    assert "copies" in failures(fitted, table, sample)


def test_near_copies_that_an_auc_misses_fail(table, fitted, honest):
    sample = with_near_copies(honest, table.to_pandas(), fitted, share=0.05, noise=0.02, seed=0)

    assert failures(fitted, table, sample) == {"closest_percent"}


def test_near_copies_at_the_end_of_a_long_sample_fail(table, fitted):
    long = fitted.generator.sample(15_000, seed=0).to_pandas()

    sample = with_near_copies(long, table.to_pandas(), fitted, share=0.1, noise=0.01, seed=0)

    assert "closest_percent" in failures(fitted, table, sample)


def test_an_overtrained_model_fails(brief_training):
    table = survey(250)
    fitted = fit_generator(table, SynthesisPolicy(all_columns=True), seed=0)

    fitted = overtrained(fitted, table, steps=500, width=128)

    assert "membership_by_loss" in failures(fitted, table, fitted.generator.sample(250, seed=0))


@pytest.mark.parametrize("column", ["pressure", "ward"])
def test_one_rare_cell_fails(table, fitted, honest, column):
    sample = honest.copy()
    sample.loc[0, column] = {"pressure": np.sort(table["pressure"])[-10], "ward": "VIP"}[column]

    assert failures(fitted, table, sample) == {"rare_values"}


def test_one_broken_constraint_fails(table, brief_training):
    policy = SynthesisPolicy(all_columns=True, constraints=[{"column": "age", "max": 70}])
    fitted = fit_generator(table, policy, seed=0)
    sample = fitted.generator.sample(300, seed=0).to_pandas()
    sample.loc[0, "age"] = 71

    assert failures(fitted, table, sample) == {"constraints"}


def test_equal_rows_and_repeat_patients_fail_a_copier_and_not_an_honest_generator():
    table, patients = readmissions(1500, seed=2)
    fitted = fit_generator(table, SynthesisPolicy(all_columns=True), patients=patients, seed=0)
    copies = table.filter(fitted.roles == Role.TRAIN)

    assert failures(fitted, table, fitted.generator.sample(1500, seed=0), patients) == set()
    assert "copies" in failures(fitted, table, copies, patients)


def test_the_gate_refuses_what_it_cannot_judge(table, fitted):
    sample = fitted.generator.sample(10, seed=0)

    for arguments in ((table[1:], sample), (table, sample[:0]), (table, sample.drop(["age"]))):
        with pytest.raises(WardflowError, match="The gate needs"):
            run_gate(fitted, *arguments)


def test_a_result_survives_json(table, fitted):
    gate = run_gate(fitted, table, fitted.generator.sample(20, seed=0))

    assert gate.model_dump(mode="json")["passed"] is True
    assert GateResult.model_validate_json(gate.model_dump_json()) == gate


def test_the_auc_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    is_training = random.random(300) < 0.8
    scores = random.integers(0, 9, 300) - is_training

    check = check_membership("test", "", Panel(None, np.arange(300), is_training), scores)

    assert check.value == pytest.approx(roc_auc_score(is_training, -scores))


def test_the_limit_of_chance_agrees_with_scipy():
    expected = stats.betabinom.ppf(1 - FALSE_ALARM, 2700, 6, 495) / 2700

    assert highest_share_by_chance(5, held_out=500, training=2700) == pytest.approx(expected)

import numpy as np
import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.evaluate import compare
from pipeline.evaluate.augmentation import augment
from pipeline.evaluate.outcome import Outcome
from pipeline.evaluate.usefulness import Usefulness
from pipeline.files import write_table


@pytest.fixture(scope="module")
def judged(stays, replaced):
    real, random = stays(400), np.random.default_rng(0)
    tables = {
        "fresh": stays(400, seed=2),
        "copy": real,
        "jittered": replaced(real, "weight", real["weight"].to_numpy() + 0.001),
        "shuffled": pa.table({name: random.permutation(real[name]) for name in real.schema.names}),
    }
    result = compare(real, tables, stays(400, seed=1), target="readmitted", augmentation=False)
    return result.reference, {table.name: table for table in result.tables}


def test_a_fresh_sample_scores_like_real_rows(judged):
    reference, tables = judged
    assert tables["fresh"].leaks == []
    assert tables["fresh"].utility.mean.auroc == pytest.approx(
        reference.utility.mean.auroc, abs=0.04
    )
    assert tables["fresh"].closeness.dcr == pytest.approx(reference.closeness.dcr, rel=0.2)


def test_copies_are_caught_even_with_noise_added(judged):
    _, tables = judged
    assert (tables["copy"].closeness.copies, tables["copy"].membership.mir) == (1, 1)
    assert tables["jittered"].closeness.copies == 0
    assert [len(tables[name].leaks) for name in ("copy", "jittered")] == [2, 1]


def test_a_few_near_copies_are_caught_although_the_auc_misses_them(stays, replaced):
    real, fresh, holdout = (stays(1500, seed) for seed in range(3))
    near = replaced(real, "weight", real["weight"].to_numpy() + 0.001)
    tables = {"fresh": fresh, "leaky": pa.concat_tables([near[:90], fresh[90:]])}
    clean, leaky = compare(real, tables, holdout).tables
    assert clean.leaks == []
    assert leaky.membership.auc.value < 0.55
    assert "very close synthetic row" in leaky.leaks[0]


def test_new_keys_do_not_hide_a_copy_and_old_names_are_a_leak(stays):
    def keyed(table, first_id, first_name):
        names = [f"name {first_name + row}" for row in range(100)]
        return table.append_column("id", [first_id + np.arange(100)]).append_column("name", [names])

    tables = {
        "copy": keyed(stays(100), 5000, 5000),
        "named": keyed(stays(100, seed=2), 5000, 0),
        "renumbered": keyed(stays(100, seed=2), 0, 5000),
        "keyless": stays(100, seed=2),
    }
    result = compare(keyed(stays(100), 0, 0), tables, keyed(stays(100, seed=1), 100, 100))
    copy, named, renumbered, keyless = result.tables
    assert result.notes[0] == "Left out as identifiers or free text: id, name."
    assert (copy.closeness.copies, copy.membership.auc.value) == (1, 1)
    assert named.leaks == [
        "It repeats 100.0% of the training rows' values of \"name\", against 0.0% of the holdout's."
    ]
    assert renumbered.leaks == keyless.leaks == []


def test_a_patients_rows_neither_fool_detection_nor_narrow_the_interval(stays):
    def visits(seed):
        patients = np.repeat(np.arange(200), 5)
        return stays(200, seed).take(patients).append_column("who", [patients + 1000 * seed])

    tables = [visits(seed) for seed in range(3)]
    (by_patient,) = compare(*tables, patient="who").tables
    (by_row,) = compare(*tables, drop=["who"]).tables
    assert by_patient.fidelity.detection_auc < 0.6 < 0.9 < by_row.fidelity.detection_auc
    wide, narrow = (t.membership.auc.high - t.membership.auc.low for t in (by_patient, by_row))
    assert wide == pytest.approx(narrow * np.sqrt(5))


def test_a_holdout_from_another_period_is_pointed_out(stays):
    real, synthetic, holdout = (
        stays(100, seed).append_column("year", [np.arange(100) % 3 + first])
        for seed, first in enumerate((2020, 2026, 2023))
    )
    assert "can hide a leak" in compare(real, synthetic, holdout).notes[0]


def test_samples_grow_to_hold_a_rare_class(stays, replaced):
    real = replaced(stays(8000), "readmitted", (np.arange(8000) % 500 == 0).astype(int))
    narrow = real.select(["sex", "readmitted"])
    assert Usefulness(narrow, narrow, "readmitted", None, width=5000, seeds=[0]).notes == []


def test_shuffled_columns_keep_their_shape_and_lose_the_rest(judged):
    _, tables = judged
    shuffled, fresh = tables["shuffled"], tables["fresh"]
    assert (shuffled.fidelity.shape, shuffled.fidelity.probability_rmse) == pytest.approx((0, 0))
    assert shuffled.fidelity.prediction_rmse > 2 * fresh.fidelity.prediction_rmse
    assert shuffled.utility.mean.auroc < 0.65


def test_balanced_rows_raise_the_f1_of_a_rare_class(stays):
    real = stays(300)
    rare = real.filter((real["readmitted"].to_numpy() == 0) | (np.arange(300) % 8 == 0))
    outcome = Outcome("readmitted", "1")
    none, full = augment(rare, stays(900, seed=2), stays(400, seed=1), outcome, [0], shares=[0, 1])
    assert full.mean.f1 > none.mean.f1 + 0.2
    assert not full.reused_rows


@pytest.mark.parametrize(("positives", "reason"), [(0, "only one value"), (3, "Too few real rows")])
def test_a_missing_or_rare_class_leaves_out_only_utility(stays, replaced, positives, reason):
    real = replaced(stays(40), "readmitted", (np.arange(40) < positives).astype(int))
    result = compare(real, stays(20, seed=2), stays(40, seed=1), target="readmitted")
    assert result.tables[0].utility is None
    assert result.tables[0].fidelity.shape > 0
    assert reason in result.notes[0]


def test_a_generator_that_lost_a_class_scores_chance(stays, replaced):
    collapsed = replaced(stays(20, seed=2), "readmitted", [0] * 20)
    result = compare(stays(100), collapsed, stays(100, seed=1), target="readmitted")
    (table,) = result.tables
    assert (table.utility.mean.auroc, table.utility.mean.f1, table.augmentation) == (0.5, 0, [])
    assert "only one class" in result.notes[0]


def test_one_column_is_enough():
    real, synthetic, holdout = (pa.table({"x": np.arange(20) + shift}) for shift in (0, 0.2, 0.5))
    (table,) = compare(real, synthetic, holdout).tables
    assert (table.fidelity.shape, table.fidelity.trend) == (pytest.approx(5), None)


def test_a_typo_in_a_measure_is_refused_but_codes_are_not(stays, replaced):
    def compared(first, **options):
        real = replaced(stays(20), "age", [first, *map(str, range(19))])
        return compare(real, stays(20, seed=2), stays(20, seed=1), **options)

    with pytest.raises(WardflowError, match='"age" holds numbers, but text in 1 of its cells'):
        compared("4O")
    assert compared("4O", categorical=["age"]).columns == compared("V57").columns == 5


def test_mismatched_columns_are_named(stays):
    renamed = stays(50).rename_columns({"age": "Age_years"})
    with pytest.raises(WardflowError, match=r'table "synthetic" lacks "age".* has "Age_years"'):
        compare(stays(50), renamed, stays(50, seed=1))


def test_a_holdout_that_the_generator_saw_is_refused(stays):
    with pytest.raises(WardflowError, match="100% of the holdout's rows"):
        compare(stays(50), stays(50, seed=2), stays(50)[:20])
    partly_seen = pa.concat_tables([stays(50)[:10], stays(40, seed=1)])
    assert compare(stays(50), stays(50, seed=2), partly_seen).notes[0].startswith("20% of the")
    real, holdout = (
        stays(50, seed).append_column("mrn", pa.array(np.arange(50) + 45 * seed)) for seed in (0, 1)
    )
    with pytest.raises(WardflowError, match="5 patients are in both"):
        compare(real, stays(50, seed=2), holdout, patient="mrn")


def test_the_command_takes_mixed_files_and_columns_in_any_order(stays, wardflow, tmp_path):
    def with_code(table, codes):
        return table.append_column("code", pa.array(np.resize(codes, len(table))))

    real, holdout, a, b = (tmp_path / name for name in ("r.csv", "h.csv", "a.csv", "b.parquet"))
    write_table(with_code(stays(20), ["250", "V57"]).append_column("id", [range(20)]), real)
    write_table(with_code(stays(20, seed=1), ["250", "V57"]), holdout)
    synthetic = with_code(stays(20, seed=2), ["250"])
    write_table(synthetic, a)
    write_table(synthetic.select(synthetic.column_names[::-1]), b)
    arguments = ["compare", real, a, b, "--holdout", holdout, "--report", tmp_path / "c.html"]

    refused = wardflow(*arguments)
    assert (refused.code, (tmp_path / "c.html").exists()) == (1, False)
    assert 'lacks "id"' in refused.err
    first, second = wardflow(*arguments, "--drop", "id", "--json").figures["tables"]
    assert first["fidelity"]["shape_by_column"]["code"] == 50
    assert first | {"name": "b"} == second

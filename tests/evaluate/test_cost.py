import numpy as np
import pyarrow as pa
import pytest

from pipeline.anonymize import mondrian
from pipeline.evaluate.cost import MAX_ROWS, release_cost


def cost_of(table, qi, **settings):
    release = mondrian(table, qi, target="readmitted", effort="fast", **settings)
    return release_cost(table, release.table, "readmitted", source_rows=release.source_rows)


def test_a_shuffled_copy_costs_nothing(stays):
    table, order = stays(300), np.random.default_rng(0).permutation(300)
    cost = release_cost(table, table.take(order), "readmitted", source_rows=order)
    assert cost.original.value > 0.75
    assert cost.difference.model_dump() == {"value": 0, "low": 0, "high": 0}


def test_a_coarser_release_costs_more(stays):
    fine, coarse = (cost_of(stays(1500), ["age", "sex", "days"], k=k) for k in (5, 700))
    assert fine.difference.value == pytest.approx(0, abs=0.01)
    assert coarse.difference.high < -0.03
    assert coarse.difference.value == pytest.approx(coarse.released.value - coarse.original.value)


def test_a_column_that_was_never_released_is_not_counted_as_lost(stays):
    cost = cost_of(stays(1500), ["sex"])
    assert cost.original.high < 0.6
    assert cost.difference.value == pytest.approx(0, abs=0.01)


def test_patients_are_never_on_both_sides(memorizable):
    table, patients = memorizable
    same = {"source_rows": np.arange(len(table))}
    assert release_cost(table, table, "label", **same).released.value > 0.9
    cost = release_cost(table, table, "label", patients=patients, **same)
    assert cost.released.low < 0.5
    assert (cost.test_rows, cost.test_patients) == (1200, 150)


def test_a_generator_that_copies_gains_nothing_on_held_out_patients(memorizable):
    table, patients = memorizable
    # The first fifty patients have a row on each side, so they cannot be tested on.
    held_out = (patients >= 100) | ((patients < 50) & (np.arange(1200) % 8 == 0))
    cost = release_cost(
        table, table.filter(~held_out), "label", patients=patients, held_out=held_out
    )
    assert cost.test_patients == 50
    assert cost.released.low < 0.5


def test_a_synthetic_table_of_one_class_scores_chance(stays, replaced):
    useless = replaced(stays(300, seed=1), "readmitted", [0] * 300)
    cost = release_cost(stays(600), useless, "readmitted", held_out=np.arange(600) < 200)
    assert cost.released.value == 0.5
    assert cost.difference.high < -0.2


def test_a_large_table_is_sampled(stays):
    table = stays(3 * MAX_ROWS).select(["age", "readmitted"])
    cost = release_cost(table, table, "readmitted", source_rows=np.arange(len(table)))
    assert cost.sampled
    assert cost.test_rows == pytest.approx(MAX_ROWS, rel=0.02)


@pytest.mark.parametrize(("rows", "reason"), [(0, "no values"), (15, "Too few patients")])
def test_too_few_rows_give_a_reason(stays, rows, reason):
    cost = release_cost(stays(rows), stays(rows), "readmitted", source_rows=np.arange(rows))
    assert reason in cost.skipped
    assert cost.difference is None


def test_original_columns_named_like_bounds_stay_two_features():
    random = np.random.default_rng(0)
    middle, width = random.normal(100, 1, 400), random.uniform(10, 30, 400)
    table = pa.table({"bp_min": middle - width, "bp_max": middle + width, "wide": width > 20})
    assert release_cost(table, table, "wide", source_rows=np.arange(400)).original.value > 0.95

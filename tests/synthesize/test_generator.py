import json
import stat

import numpy as np
import pyarrow as pa
import pytest
import safetensors.torch
import torch
from scipy import stats

from benchmarks import synthesize_codes as codes
from pipeline.errors import WardflowError
from pipeline.synthesize import Role, SynthesisPolicy, fit_generator, load_generator, run_gate
from pipeline.synthesize.models import MODELS, baseline
from pipeline.synthesize.models.recipe import Recipe
from tests.synthesize.tables import survey

EVERYTHING = SynthesisPolicy(all_columns=True, target="died")


def test_a_sample_has_the_distributions_and_relations_of_the_table(table, fitted):
    sample = fitted.generator.sample(8000, seed=0)

    assert sample.schema == table.schema
    real, synthetic = table.to_pandas(), sample.to_pandas()
    for name in ("age", "pressure", "creatinine"):
        assert stats.ks_2samp(real[name], synthetic[name]).statistic < 0.025
    gaps = real.corr(numeric_only=True) - synthetic.corr(numeric_only=True)
    assert gaps.abs().max(axis=None) < 0.07
    ages = [frame.groupby("ward")["age"].mean().to_numpy() for frame in (real, synthetic)]
    assert ages[1] == pytest.approx(ages[0], abs=1.5)


def test_values_that_are_missing_together_stay_missing_together(table):
    untested = table["ward"].to_numpy() == "general"
    tests = {name: pa.array(table[name].to_numpy(), mask=untested) for name in ("age", "weight")}

    fitted = fit_generator(pa.table(tests)[:700], SynthesisPolicy(all_columns=True), seed=0)

    missing = fitted.generator.sample(4000, seed=0).to_pandas().isna()
    assert missing["age"].mean() == pytest.approx(untested[:700].mean(), abs=0.03)
    assert (missing["age"] == missing["weight"]).mean() > 0.98


def test_a_sparse_code_table_keeps_prevalence_and_correlations():
    table, _ = codes.simulated_codes(1500, 40)

    sample = fit_generator(table, codes.POLICY, seed=0).generator.sample(15_000, seed=0)

    real, synthetic = codes.as_matrix(table), codes.as_matrix(sample)
    common = real.sum(axis=0) >= 11
    assert synthetic.mean(axis=0)[common] == pytest.approx(real.mean(axis=0)[common], rel=0.3)
    assert (~common).any()
    assert not synthetic[:, ~common].any()
    assert codes.agreement(codes.correlations(real), codes.correlations(synthetic), common) > 0.9


def test_the_seed_fixes_the_rows_and_leaves_the_callers_random_state_alone(fitted):
    state = torch.get_rng_state()

    first, again, other, unseeded = (fitted.generator.sample(50, seed) for seed in (1, 1, 2, None))

    assert first == again != other
    assert unseeded != fitted.generator.sample(50)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("model", MODELS)
def test_each_model_survives_a_private_file(table, model, tmp_path, brief_training):
    fitted = fit_generator(table[:300], EVERYTHING, seed=0, model=model)

    fitted.generator.save(tmp_path / "generator")

    assert load_generator(tmp_path / "generator").sample(9, 1) == fitted.generator.sample(9, 1)
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("columns", [["pressure"], ["ward"], ["died"]])
def test_each_model_takes_a_single_column(table, model, columns, brief_training):
    policy = SynthesisPolicy(plain=columns, target=columns[0])
    fitted = fit_generator(table[:300], policy, seed=0, model=model)

    sample = fitted.generator.sample(1, seed=0)

    assert sample.schema == table.select(columns).schema
    assert run_gate(fitted, table[:300], sample)["rare_values"].passed


@pytest.mark.parametrize("model", MODELS)
def test_each_model_keeps_its_tensors_on_its_own_device(table, fitted, model):
    """PyTorch's meta device, like a GPU, refuses to mix with the processor."""
    network = MODELS[model](fitted.generator.model.layout).to("meta")
    rows = fitted.generator.codec.encode(table)

    network.row_losses(network.random_batch(rows, 8)).mean().backward()
    batch = network.generate_block(network.draw_labels(8).to("meta"))

    assert batch.levels.is_meta
    assert batch.quantiles.is_meta


@pytest.mark.parametrize("model", ["vae", "medgan", "corgan"])
def test_a_baseline_learns_a_relation(table, model, monkeypatch):
    monkeypatch.setattr(baseline, "MAX_STEPS", 250)
    policy = SynthesisPolicy(plain=["age", "pressure", "ward"])

    sample = fit_generator(table, policy, seed=0, model=model).generator.sample(2000, seed=0)

    assert np.corrcoef(sample["age"], sample["pressure"])[0, 1] > 0.4


def test_a_column_without_a_role_and_an_unused_patient_leave_no_trace(table, brief_training):
    policy = SynthesisPolicy(plain=["age"], sensitive=["ward"], max_training_rows=300)
    first = fit_generator(table, policy, seed=0)
    ages = np.where(first.roles == Role.UNUSED, 500, table["age"])

    second = fit_generator(table.set_column(0, "age", pa.array(ages)), policy, seed=0)

    assert first.generator.sample(1, 0).column_names == ["age", "ward"]
    assert first.generator.sample(100, 0) == second.generator.sample(100, 0)


def test_a_large_model_on_a_small_table_stops_before_it_memorizes(monkeypatch):
    table = survey(300)
    recipe = Recipe(128, 128, 500, sampling_steps=12, calibration_rows=2000, weight_decay=0)
    monkeypatch.setattr(Recipe, "for_table", lambda layout: recipe)

    fitted = fit_generator(table, SynthesisPolicy(all_columns=True), seed=0)

    assert fitted.figures.training.stop_reason == "memorizing"
    assert fitted.figures.training.kept_step < fitted.figures.training.steps < 500
    assert run_gate(fitted, table, fitted.generator.sample(300, seed=0)).passed


def test_a_table_of_many_categories_learns_what_it_can_without_giving_its_patients_away():
    answers = survey(600)
    table = answers.append_column("again", answers["question_0"])

    fitted = fit_generator(table, SynthesisPolicy(all_columns=True), seed=0)

    sample = fitted.generator.sample(600, seed=0)
    assert np.mean(sample["again"].to_numpy() == sample["question_0"].to_numpy()) > 0.7
    assert run_gate(fitted, table, sample).passed


def test_a_patient_with_hundreds_of_rows_is_not_imitated(table):
    patients = np.append(np.zeros(300, int), np.arange(500))
    real, measures = table.take(patients), ["age", "pressure", "weight"]

    fitted = fit_generator(real, EVERYTHING, patients=patients, seed=0)

    sample = fitted.generator.sample(800, seed=0).to_pandas()
    gaps = sample[measures] - real.to_pandas()[measures].iloc[0]
    assert (fitted.roles[0], fitted.figures.surplus_rows) == (Role.TRAIN, 300)
    assert (gaps.abs().max(axis=1) < 2).sum() < 10


def test_the_figures_count_patients_and_hold_no_cell(fitted):
    figures = json.loads(fitted.figures.model_dump_json())

    assert figures["training_rows"] == np.count_nonzero(fitted.roles == Role.TRAIN)
    assert figures["columns"][4] == {"name": "ward", "kind": "category", "rare_cells": 0}
    assert "geriatrics" not in json.dumps(figures)


def test_a_newer_format_is_refused(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "generator", {"wardflow_generator": "2"})

    with pytest.raises(WardflowError, match=r"format 2.*Upgrade"):
        load_generator(tmp_path / "generator")


def test_a_pickle_a_cut_file_and_no_file_are_refused(fitted, tmp_path):
    torch.save({"weights": torch.ones(3)}, tmp_path / "pickle")
    fitted.generator.save(tmp_path / "cut")
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-10])

    for name, message in {"pickle": "not a Wardflow", "cut": "damaged", "none": "no such"}.items():
        with pytest.raises(WardflowError, match=message):
            load_generator(tmp_path / name)

import numpy as np
import pytest
import torch

from pipeline.compute.distances import nearest_neighbours
from pipeline.synthesize import SynthesisPolicy, fit_generator, load_generator, run_gate
from pipeline.synthesize.models import MODELS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def test_the_gpu_is_chosen_and_its_generator_learns_and_passes_the_gate(table, fitted):
    sample = fitted.generator.sample(2000, seed=0)

    assert fitted.figures.device == "cuda"
    assert np.corrcoef(sample["age"], sample["pressure"])[0, 1] > 0.8
    assert run_gate(fitted, table, sample).passed


@pytest.mark.parametrize("model", MODELS)
def test_a_generator_from_the_gpu_loads_without_one(
    table, model, tmp_path, monkeypatch, brief_training
):
    policy = SynthesisPolicy(all_columns=True, target="died")
    fit_generator(table, policy, seed=0, model=model).generator.save(tmp_path / "generator")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    generator = load_generator(tmp_path / "generator")

    assert generator.model.device.type == "cpu"
    assert generator.sample(10).schema == table.schema


def test_distances_agree_with_the_processor():
    rows = np.random.default_rng(0).normal(size=(5000, 20))

    on_gpu, on_cpu = (
        nearest_neighbours(rows[:500], rows[500:], 3, torch.device(name))
        for name in ("cuda", "cpu")
    )

    assert np.allclose(on_gpu.distances, on_cpu.distances)

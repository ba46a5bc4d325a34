from pathlib import Path

import numpy as np
import pytest

from pipeline import synthesize
from pipeline.synthesize import Generator, Role, load_generator
from tests.hospital import policy, rows, value

SYNTHETIC = "readmission_synthetic"


@pytest.fixture(autouse=True)
def fixed_luck(monkeypatch):
    """The gate is a statistical test, so the holdouts and the generator's draws are pinned."""
    fit, sample = synthesize.fit_generator, Generator.sample
    monkeypatch.setenv("WARDFLOW_KEY", "k" * 32)
    monkeypatch.setattr(
        synthesize, "fit_generator", lambda *a, **options: fit(*a, **options, seed=0)
    )
    monkeypatch.setattr(Generator, "sample", lambda self, rows, seed=0: sample(self, rows, seed))


def test_a_synthetic_dataset_is_one_sample_until_a_refit_replaces_it_whole(wardflow, site):
    site.configure_dataset(SYNTHETIC, policy=policy(SYNTHETIC, rows=500))
    home = ("--home", site.home, "--json")
    releases = f"select release_id, count(*) from {SYNTHETIC} group by 1"

    wardflow("run", SYNTHETIC, *home)
    first = wardflow("approve", *home).figures
    quiet = wardflow("run", SYNTHETIC, "--as-of", site.advance(10), *home).figures[SYNTHETIC]
    refit = wardflow("run", SYNTHETIC, "--refit", *home).figures[SYNTHETIC]

    assert first["evaluation"]["basis"] == "trained and tested on synthetic rows"
    assert (quiet["outcome"], refit["outcome"]) == ("nothing", "waiting")
    assert rows(site.warehouse, releases) == [{"release_id": first["id"], "count": 500}]
    assert "Overlap risk" in Path(refit["report"]).read_text()

    second = wardflow("approve", "--no-evaluate", *home).figures

    assert rows(site.warehouse, releases) == [{"release_id": second["id"], "count": 500}]
    [generator] = (site.home / "generators").iterdir()
    assert generator.stem == second["id"]
    assert load_generator(generator).sample(5).num_rows == 5


def test_a_generator_that_copies_its_training_rows_releases_nothing(wardflow, site, monkeypatch):
    fit = synthesize.fit_generator

    def fit_a_copier(table, policy, **options):
        fitted = fit(table, policy, **options)
        copies = table.take(np.flatnonzero(fitted.roles == Role.TRAIN)[: policy.rows])
        monkeypatch.setattr(type(fitted.generator), "sample", lambda *arguments: copies)
        return fitted

    monkeypatch.setattr(synthesize, "fit_generator", fit_a_copier)
    site.configure_dataset(SYNTHETIC, policy=policy(SYNTHETIC, rows=400))

    finished = wardflow("run", SYNTHETIC, "--home", site.home)
    next_night = wardflow("run", SYNTHETIC, "--home", site.home, "--json").figures[SYNTHETIC]

    assert finished.code == 1
    assert f"{SYNTHETIC} is blocked" in finished.err
    assert next_night["outcome"] == "nothing"
    assert not list((site.home / "generators").iterdir())
    assert value(site.warehouse, "select to_regnamespace('wardflow') is null")


def test_diagnoses_reach_the_warehouse_as_lists_without_rare_categories(wardflow, site):
    everything = {"method": "tabddpm", "all_columns": True}
    site.configure_dataset("codes", table="diagnoses", policy=everything)

    assert wardflow("run", "codes", "--home", site.home, "--json").figures["codes"]["release"]
    wardflow("approve", "--home", site.home)

    released = rows(
        site.warehouse, 'select distinct right(unnest("CATEGORIES"), 3) as code from codes'
    )
    common = rows(
        site.source,
        "select left(icd9_code, 3) as code from diagnoses "
        "group by 1 having count(distinct patient_id) >= 11",
    )
    assert len(released) > 5
    assert {row["code"] for row in released} <= {row["code"] for row in common}

from dataclasses import replace

import pytest

from pipeline.synthesize import SynthesisPolicy, fit_generator
from pipeline.synthesize.models import baseline
from pipeline.synthesize.models.recipe import Recipe
from tests.synthesize.tables import clinic


@pytest.fixture(scope="session")
def table():
    return clinic(2000)


@pytest.fixture(scope="session")
def fitted(table):
    """Fitted with the default settings."""
    return fit_generator(table, SynthesisPolicy(all_columns=True, target="died"), seed=0)


@pytest.fixture
def brief_training(monkeypatch):
    """For tests of what must hold however poor the model is."""
    for_table = Recipe.for_table

    def briefly(layout):
        return replace(for_table(layout), training_steps=10, calibration_rows=2000)

    monkeypatch.setattr(Recipe, "for_table", briefly)
    monkeypatch.setattr(baseline, "MAX_STEPS", 5)

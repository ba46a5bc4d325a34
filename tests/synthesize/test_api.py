import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.synthesize import synthesize
from tests.synthesize.tables import clinic

pytestmark = pytest.mark.usefixtures("brief_training")

ROWS = 400
COUNT = np.arange(ROWS)


@pytest.fixture
def frame():
    return clinic(ROWS).to_pandas()


def test_a_frame_comes_back_as_a_frame_with_its_dtypes(frame):
    frame = frame.astype({"age": "Int16", "ward": "category", "died": bool})
    frame.loc[:40, "age"] = pd.NA
    frame["seen"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(COUNT, "h")
    frame.index = [f"MRN{n}" for n in COUNT]

    result = synthesize(frame, "died", rows=150, seed=0)

    assert result.table.dtypes.to_dict() == frame.dtypes.to_dict()
    assert list(result.table.index) == list(range(150))
    assert result.figures.gate.passed


def test_dropped_columns_and_the_patient_column_are_not_written(frame):
    frame = frame.assign(mrn=[f"P{n % 250}" for n in COUNT], notes=[[n, "x"] for n in COUNT])

    result = synthesize(frame, drop=["notes", "weight"], patient="mrn", seed=0)

    assert list(result.table) == ["age", "pressure", "creatinine", "ward", "died"]
    assert (result.figures.rows, result.figures.fit.patients) == (ROWS, 250)


def test_the_same_seed_gives_the_same_table():
    assert synthesize(clinic(ROWS), seed=3).table == synthesize(clinic(ROWS), seed=3).table


def test_numbers_declared_as_categories_are_never_blended(frame):
    frame["code"] = np.where(COUNT < 15, 200 + COUNT, COUNT % 3 * 250)

    codes = synthesize(frame, categorical=["code"], seed=0).table["code"]

    assert set(codes.dropna()) == {0, 250, 500}


def test_balanced_classes_are_exactly_equal(frame):
    rules = [{"column": "age", "min": 50}]

    sample = synthesize(frame, "died", balanced=True, constraints=rules, rows=300, seed=0).table

    assert sample["died"].value_counts().to_dict() == {0: 150, 1: 150}


def test_constraints_hold_even_for_a_model_that_has_not_learnt_them(frame):
    frame["seen"] = (np.datetime64("2024-01-01") + COUNT).astype("datetime64[s]")
    rules = [
        {"column": "creatinine", "min": 0.6, "max": 2},
        {"column": "seen", "max": date(2024, 12, 31)},
        {"column": "age", "at_most": "weight"},
        {
            "columns": ["ward", "died"],
            "allowed": [["general", 0], ["geriatrics", 0], ["geriatrics", 1]],
        },
    ]

    sample = synthesize(frame, constraints=rules, seed=0).table

    assert len(sample) == ROWS
    assert sample["creatinine"].between(0.6, 2).all()
    assert (sample["seen"].dt.year == 2024).all()
    assert (sample["age"] <= sample["weight"]).all()
    assert sample.query("ward == 'general' and died == 1").empty


@pytest.mark.parametrize("open_stays", [COUNT >= 360, COUNT < 0])
def test_no_discharge_comes_before_its_admission(frame, open_stays):
    admitted = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(COUNT, "D"))
    discharged = (admitted + pd.to_timedelta(COUNT % 4, "D")).mask(open_stays)

    sample = synthesize(frame.assign(discharged=discharged, admitted=admitted), seed=0).table

    assert sample["discharged"].notna().mean() > 0.8
    assert not (sample["discharged"] < sample["admitted"]).any()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"SECRET{n}" for n in COUNT], "looks like an identifier"),
        ([f"SECRET{n // 3}" for n in COUNT], "looks like an identifier"),
        (COUNT + 1, "looks like an identifier"),
        (np.random.default_rng(0).integers(10**8, 10**9, ROWS), "looks like an identifier"),
        (np.maximum(COUNT, 1), "looks like an identifier"),
        (10**10 + COUNT // 2 * 7919, "looks like an identifier"),
        (["<SECRET", *(str(n % 30 / 10) for n in COUNT[1:])], "text in 1 of its cells"),
        ([f"Seen at home by SECRET{n} today" for n in COUNT], "looks like free text"),
        ([[n] for n in COUNT], "has type list"),
        (["SECRET", 1] * (ROWS // 2), "one type"),
    ],
)
def test_a_column_that_cannot_be_synthesized_is_refused_with_advice(frame, cells, message):
    with pytest.raises(WardflowError, match=f"extra.*{message}") as refusal:
        synthesize(frame.assign(extra=cells))

    assert "SECRET" not in str(refusal.value)


def test_a_repeating_number_named_as_an_identifier_is_refused(frame):
    with pytest.raises(WardflowError, match=r"patient_nbr.*identifier.*--patient"):
        synthesize(frame.assign(patient_nbr=COUNT // 2 * 37))


@pytest.mark.parametrize("key", [str, int])
def test_the_key_of_patients_with_many_rows_is_no_category_unless_declared(key):
    frame = clinic(1200).to_pandas().assign(subject_id=[key(n // 20) for n in range(1200)])

    with pytest.raises(WardflowError, match=r"subject_id.*identifier.*--patient"):
        synthesize(frame)
    assert synthesize(frame, categorical="subject_id", seed=0).table["subject_id"].nunique() == 60


def test_codes_and_rounded_counts_are_not_taken_for_identifiers_or_spoilt_numbers(frame):
    frame["diagnosis"] = [f"V{n % 2}" if n % 10 == 0 else str(400 + n % 25) for n in COUNT]
    frame["platelets"] = 150_000 + COUNT % 300 * 1000

    assert list(synthesize(frame, seed=0).table) == list(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "dead"}, r'"dead" is not in the table \(closest: "died"\)'),
        ({"drop": ["Age"]}, 'closest: "age"'),
        ({"target": "died", "drop": ["died"]}, "both left out and modelled"),
        ({"drop": clinic(1).column_names}, "No column is left"),
        ({"rows": 0}, "rows: .* greater than or equal to 1"),
        ({"rows": 10**12}, "rows: .* less than or equal to"),
        ({"k": 1}, "k: "),
        ({"k": 300}, "at least 600 patients"),
        ({"seed": -1}, "seed cannot be negative"),
        ({"model": "gan"}, "Choose from tabddpm, vae, medgan, corgan"),
        ({"balanced": True}, "needs a target"),
        ({"balanced": True, "target": "weight"}, "to be a category"),
        ({"constraints": [{"column": "age"}]}, "needs a min, a max or both"),
        ({"constraints": [{"column": "age", "maximum": 3}]}, "maximum"),
        ({"constraints": [{"column": "age", "max": 0}]}, "400 of 400 real rows break it"),
        ({"constraints": [{"column": "ward", "max": 3}]}, "do not suit"),
        ({"constraints": [{"column": "age", "at_most": "ward"}]}, "two columns of numbers"),
        ({"constraints": [{"columns": ["age", "ward"], "allowed": [["x", "y"]]}]}, "not suit"),
        ({"target": "died", "constraints": [{"column": "died", "max": 0}]}, "still break"),
    ],
)
def test_a_wrong_option_names_the_rule(frame, options, message):
    with pytest.raises(WardflowError, match=message):
        synthesize(frame, **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({f"c{n}": COUNT % 2 for n in range(2501)}), "at most 2,500"),
        (pa.table({"code": (np.arange(120_000) // 11).astype(str)}), "at most 10,000"),
        (pa.table([COUNT % 2] * 2, names=["a", "a"]), '2 columns are named "a"'),
        (pa.table({"a": [1] * ROWS}), "nothing to learn"),
    ],
)
def test_a_table_past_a_limit_is_refused(table, message):
    with pytest.raises(WardflowError, match=message):
        synthesize(table)


def test_a_row_without_a_patient_is_refused(frame):
    with pytest.raises(WardflowError, match='"mrn" is empty in 1 rows'):
        synthesize(frame.assign(mrn=[None, *COUNT[1:]]), patient="mrn")


def test_reading_a_policy_loads_nothing_heavy():
    script = "import sys, pipeline.synthesize.policy; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"torch", "pandas", "sklearn", "numpy"} & set(loaded)

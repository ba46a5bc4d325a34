import datetime
from math import inf

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from pipeline.anonymize import mondrian
from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.errors import WardflowError
from pipeline.files import read_table, write_table

DAY = datetime.date(1970, 1, 11)
RELEASED = pa.table(
    {
        "age_min": [-inf, 40, None, None],
        "age_max": [20, inf, None, 30],
        "ward": [["1"], ["1", "2"], [None], ["2"]],
        "day_min": [datetime.date.min, DAY, DAY, DAY],
        "day_max": [DAY, datetime.date.max, DAY, DAY],
    }
)
NAMES = ["age", "age=missing", "ward=missing", "ward=1", "ward=2", "day"]
FEATURES = [
    [20, 0, 0, 1, 0, 10],
    [40, 0, 0, 0.5, 0.5, 10],
    [30, 1, 1, 0, 0, 10],
    [25, 0.5, 0, 0, 1, 10],
]


@pytest.mark.parametrize("form", ["arrow", "pandas", ".csv", ".parquet"])
def test_classes_become_midpoints_and_shares(form, tmp_path):
    table = RELEASED.to_pandas() if form == "pandas" else RELEASED
    if form.startswith("."):
        write_table(RELEASED, tmp_path / f"release{form}")
        table = read_table(tmp_path / f"release{form}")
    encoder = ReleaseEncoder()

    assert encoder.fit_transform(table).tolist() == FEATURES
    assert encoder.get_feature_names_out().tolist() == NAMES


def test_a_saved_encoder_scores_original_rows():
    encoder = ReleaseEncoder.from_json(ReleaseEncoder().fit(RELEASED).to_json())
    rows = pd.DataFrame({"ward": [2, 9], "age": [95, None], "day": [DAY] * 2, "name": ["A", "B"]})

    assert encoder.transform(rows).tolist() == [[95, 0, 0, 0, 1, 10], [30, 1, 0, 0, 0, 10]]


def test_an_ordinary_table_is_encoded_too():
    table = pa.table({"n": [1, 2, 4], "ward": [7, 7, 8], "icu": [True, False, True]})
    encoder = ReleaseEncoder(categorical=["ward"], max_categories=1)

    assert encoder.fit_transform(table).tolist() == [[1, 1, 1], [2, 1, 0], [4, 0, 1]]
    assert encoder.get_feature_names_out().tolist() == ["n", "ward=7", "icu=true"]


def test_original_values_count_for_the_nodes_above_them(tmp_path):
    path = tmp_path / "wards.csv"
    path.write_text("A;north;*\nB;north;*\nC;south;*\n")
    released = pa.table({"icd": ["E11", "I2*"], "ward": ["C", "north"]})
    encoder = ReleaseEncoder(hierarchies={"ward": path}).fit(released)

    features = encoder.transform(pa.table({"icd": ["I21.4"], "ward": ["B"]}))

    assert features.tolist() == encoder.transform(released[1:]).tolist() == [[0, 1, 0, 1]]


def test_a_pipeline_trained_on_a_release_predicts_real_patients():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.integers(20, 90, 600), "sex": random.choice([*"FM"], 600)})
    frame["ill"] = (frame.age + 20 * (frame.sex == "M") > 65).astype(int)
    released = mondrian(frame, ["age", "sex"], target="ill").table.to_pandas()
    model = make_pipeline(ReleaseEncoder(), LogisticRegression(max_iter=500))
    features, labels = released.drop(columns="ill"), released.ill

    assert cross_val_score(model, features, labels, cv=2, scoring="roc_auc").min() > 0.9
    assert model.fit(features, labels).score(frame, frame.ill) > 0.95


def test_a_missing_column_and_a_newer_format_are_refused():
    with pytest.raises(WardflowError, match='Column "ward" is not in the table'):
        ReleaseEncoder().fit(RELEASED).transform(RELEASED.drop_columns("ward"))
    with pytest.raises(WardflowError, match="newer Wardflow"):
        ReleaseEncoder.from_json('{"format_version": 2}')

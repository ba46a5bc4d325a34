import pandas as pd
import pyarrow as pa
import pytest

from pipeline.anonymize import PolicyUnmetError, anonymizer, mondrian
from pipeline.anonymize.policy import MAX_CATEGORIES
from pipeline.errors import WardflowError

TABLE = pa.table(
    {
        "age": [30, 40, 50, 60],
        "age_min": [1, 1, 1, 1],
        "ward": ["A", "A", "SECRET", "SECRET"],
        "id": [1, 1, 2, None],
        "lab": [1, float("inf"), 2, 3],
        "bmi": ["21.5", "30", "SECRET", None],
        "finding": ["SECRET", "flu", "Secret", None],
        "visits": [[1], [2], [3], [4]],
        "wait": pa.array([1, 2, 3, 4], pa.duration("s")),
    }
)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"qi": ["Age"]}, 'Column "Age" is not in the table (closest: "age")'),
        ({"qi": []}, "quasi_identifiers: "),
        ({"qi": [f"c{n}" for n in range(65)]}, "at most 64"),
        ({"k": 1}, "k: "),
        ({"keep": "age"}, 'column "age" is given a role twice'),
        ({"keep": "id", "patient": "id"}, 'Column "id" identifies patients'),
        ({"patient": "id"}, 'Column "id": the value in data row 4 is missing'),
        ({"l": 2}, "l and t protect sensitive columns"),
        ({"weights": {"ward": 2}}, 'weights: column "ward" is not a quasi-identifier'),
        ({"keep": "age_min"}, 'Column "age_min" clashes with a bound of "age"'),
        ({"qi": "lab"}, 'Column "lab": the value in data row 2 is infinite'),
        ({"qi": "bmi"}, 'Column "bmi": the value in data row 3 is text among numbers'),
        ({"sensitive": "finding", "l": 2}, "data row 3 differs from another only in letter case"),
        ({"qi": "wait"}, "Convert it to a number"),
        ({"keep": "visits"}, "Only numbers, dates, booleans and text"),
        ({"qi": "ward", "ordered": {"ward": ["A", "B"]}}, "row 3 and in 1 more is not in its"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(WardflowError) as error:
        mondrian(TABLE, **{"qi": "age", "k": 2} | settings)

    assert message in str(error.value)
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE, {"k": 5}, "has 4 patients, and k = 5"),
        (TABLE[:3], {"k": 3, "patient": "id"}, "has 2 patients, and k = 3"),
        (TABLE[:0], {"k": 2}, "no rows"),
        (TABLE, {"k": 2, "sensitive": "ward", "l": 3}, "lacks distinct l-diversity"),
        (TABLE, {"k": 2, "sensitive": "id", "l": 3}, "lacks distinct l-diversity"),
        (TABLE[:3], {"k": 2, "sensitive": "ward", "l": 2, "diversity": "entropy"}, "lacks entropy"),
    ],
)
def test_a_policy_that_cannot_be_met_releases_nothing(table, settings, message):
    with pytest.raises(PolicyUnmetError, match=message):
        mondrian(table, "age", **settings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A;*\nB;*\n", "data row 3 and in 1 more is not in the hierarchy"),
        (b"A;x;*\nA;y;*\n", "line 2: an earlier line gives this value other ancestors"),
        (b"A *\n", "line 1: .* separated by semicolons"),
        (b"", "holds 1 to"),
        pytest.param(b"".join(b"%d;*\n" % n for n in range(100_001)), "100,000 values", id="long"),
        ("Ä;*".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_faulty_hierarchy_is_named(tmp_path, content, message):
    path = tmp_path / "wards.csv"
    path.write_bytes(content)

    with pytest.raises(WardflowError, match=message) as error:
        mondrian(TABLE, "ward", k=2, hierarchies={"ward": path})

    assert str(path) in str(error.value)
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("spelling", ["{} kg", "{}.5%", "€ {}", "{}/01/24"])
def test_measures_left_as_text_are_not_taken_for_categories(spelling):
    table = pa.table({"x": [spelling.format(number) for number in range(1, 29)]})
    with pytest.raises(WardflowError, match="holds numbers or dates as text"):
        mondrian(table, "x", k=2)
    assert mondrian(table, "x", k=2, categorical=["x"]).figures.classes > 1


def test_a_column_of_mixed_types_is_named():
    with pytest.raises(WardflowError, match='"age" mixes types'):
        mondrian(pd.DataFrame({"age": [30, "?"]}), "age", k=2)


def test_input_past_the_limits_is_refused(monkeypatch):
    identifiers = pa.table({"id": range(MAX_CATEGORIES + 1)})
    with pytest.raises(WardflowError, match="100,001 categories"):
        mondrian(identifiers, "id", categorical=["id"])

    measured = identifiers.append_column("lab", identifiers["id"])
    with pytest.raises(WardflowError, match="t-closeness takes 100,000"):
        mondrian(measured, "id", sensitive="lab", t=0.2)

    monkeypatch.setattr(anonymizer, "MAX_COLUMN_BYTES", 10)
    with pytest.raises(WardflowError, match="released sets would take"):
        mondrian(TABLE, "ward", k=4)

    monkeypatch.setattr(anonymizer, "MAX_ROWS", 3)
    with pytest.raises(WardflowError, match="4 rows and the limit is 3"):
        mondrian(TABLE, "age", k=2)

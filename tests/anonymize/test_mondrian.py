import datetime
import subprocess
import sys
from math import inf

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipeline.anonymize import mondrian


def shown(result):
    return result.table.to_pydict()


def test_numbers_become_bounds_and_categories_become_sets():
    frame = pd.DataFrame(
        {
            "name": ["Ann", "Bob", "Cy", "Di"],
            "age": [71, 30, 70, 32],
            "sex": ["F", "M", "F", "F"],
            "died": [1, 1, 0, 0],
        }
    )

    result = mondrian(frame, ["age", "sex"], k=2, keep=["died"], top_coding=False)

    assert shown(result) == {
        "age_min": [30, 30, 70, 70],
        "age_max": [32, 32, 71, 71],
        "sex": [["F", "M"], ["F", "M"], ["F"], ["F"]],
        "died": [0, 1, 0, 1],
    }
    assert result.source_rows.tolist() == [3, 1, 2, 0]
    assert result.figures.gil_by_column == pytest.approx({"age": 1.5 / 41, "sex": 0.5})
    assert result.figures.gil == pytest.approx((1.5 / 41 + 0.5) / 2)
    assert (result.figures.dm, result.figures.c_avg) == (8, 1)


def test_values_beyond_the_kth_most_extreme_patient_are_coded():
    table = pa.table({"age": [1, 20, 50, 51, 80, 103, 104], "id": [1, 2, 3, 4, 5, 6, 6]})

    result = mondrian(table, "age", k=2, patient="id")

    assert shown(result) == {
        "age_min": [-inf, -inf, 50, 50, 80, 80, 80],
        "age_max": [20, 20, 51, 51, inf, inf, inf],
    }


def test_missing_sorts_below_every_number():
    apart = mondrian(pa.table({"x": [5.0, None, 5.0, float("nan")]}), "x", k=2)
    together = mondrian(pa.table({"x": [5, None, 5, 9, 9]}), "x", k=2)

    assert shown(apart) == {"x_min": [None, None, 5, 5], "x_max": [None, None, 5, 5]}
    assert shown(together) == {"x_min": [None, None, None, 9, 9], "x_max": [5, 5, 5, 9, 9]}


def test_timestamps_become_local_dates_with_recognizable_open_bounds():
    times = ["2020-01-01 00:30", "2020-01-02 00:30", "2021-05-01 00:30", "2021-05-09 00:30"]
    frame = pd.DataFrame({"at": pd.to_datetime(times).tz_localize("Europe/Athens")})

    released = shown(mondrian(frame, "at", k=2))

    assert released["at_min"][::2] == [datetime.date.min, datetime.date(2021, 5, 1)]
    assert released["at_max"][::2] == [datetime.date(2020, 1, 2), datetime.date.max]


def test_the_schema_does_not_depend_on_the_values():
    schema = pa.schema({"n": pa.int8(), "d": pa.date32(), "b": pa.bool_(), "c": pa.string()})
    full = pa.table([[1, 2], [1, 2], [True, None], ["A1", "A2"]], schema=schema)
    empty = pa.table([[None, None]] * 4, schema=schema)
    expected = dict.fromkeys(["n_min", "n_max"], pa.float64())
    expected |= dict.fromkeys(["d_min", "d_max"], pa.date32())
    expected |= {"b": pa.list_(pa.string()), "c": pa.string()}

    for table in (full, empty):
        assert mondrian(table, schema.names, k=2, prefixes=["c"]).table.schema == pa.schema(
            expected
        )
    assert shown(mondrian(full, "b", k=2))["b"][0] == [None, "true"]


def test_k_counts_patients_and_not_rows():
    table = pa.table({"age": [30, 30, 30, 30, 60, 60], "id": ["a", "a", "a", "a", "b", "c"]})

    assert mondrian(table, "age", k=2).figures.classes == 2
    assert mondrian(table, "age", k=2, patient="id").figures.classes == 1


def test_one_patients_many_diagnoses_do_not_make_a_class_diverse():
    table = pa.table(
        {
            "age": [30] * 5 + [60] * 3,
            "id": [1, 2, 3, 3, 3, 4, 5, 6],
            "finding": ["hiv", "hiv", "flu", "gout", "hiv", "flu", "gout", "hiv"],
        }
    )
    settings = {"k": 3, "sensitive": "finding", "l": 3}

    assert mondrian(table, "age", **settings).figures.classes == 2
    assert mondrian(table, "age", patient="id", **settings).figures.classes == 1


def test_one_patients_many_rows_do_not_raise_a_classs_entropy():
    table = pa.table(
        {
            "age": [30] * 8 + [60] * 8,
            "id": [1, 2, 3, 4, 5, 6, 6, 6, 7, 8, 9, 10, 11, 12, 12, 12],
            "finding": ["hiv"] * 5 + ["flu"] * 2 + ["gout"] + ["flu"] * 5 + ["hiv"] * 2 + ["gout"],
        }
    )
    settings = {"k": 2, "sensitive": "finding", "l": 2, "diversity": "entropy"}

    assert mondrian(table, "age", **settings).figures.classes == 2
    assert mondrian(table, "age", patient="id", **settings).figures.classes == 1


def test_ordered_distance_forgives_what_equal_distance_does_not():
    table = pa.table({"age": [30, 30, 30, 60, 60, 60], "cost": [1, 3, 5, 2, 4, 6]})
    settings = {"k": 3, "sensitive": "cost", "t": 0.2}

    assert mondrian(table, "age", **settings).figures.classes == 2
    assert mondrian(table, "age", categorical=["cost"], **settings).figures.classes == 1


def test_codes_are_released_as_their_common_prefix():
    table = pa.table({"icd": ["I21.4", "E11", "I21.9", "E11.9", "J18", "J18", None, None]})

    released = shown(mondrian(table, "icd", k=2, prefixes=["icd"]))

    assert released["icd"][::2] == [None, "E11*", "I21.*", "J18"]


def test_a_hierarchy_gives_the_lowest_common_node(tmp_path):
    path = tmp_path / "wards.csv"
    path.write_bytes(b"\xef\xbb\xbfA;north;*\r\nB;north;*\r\nC;south;*\r\nD;south;*\r\n\r\n")
    table = pa.table({"ward": ["A", "C", "B", "C"]})

    result = mondrian(table, "ward", k=2, hierarchies={"ward": path})

    assert shown(result) == {"ward": ["C", "C", "north", "north"]}
    assert result.figures.gil == pytest.approx(1 / 6)


def test_parts_that_share_a_node_are_one_class():
    result = mondrian(pa.table({"code": list("ABCDEF")}), "code", k=2, prefixes=["code"])

    assert shown(result) == {"code": ["*"] * 6}
    assert (result.figures.classes, result.groups.tolist()) == (1, [0, 0, 1, 1, 2, 2])


def test_an_ordered_categorical_is_cut_in_its_order():
    order = ["none", "mild", "moderate", "severe"]
    stages = pd.Categorical(["severe", "none", "moderate", "mild"], order, ordered=True)

    released = shown(mondrian(pd.DataFrame({"stage": stages}), "stage", k=2))

    assert released["stage"][::2] == [["mild", "none"], ["moderate", "severe"]]


@pytest.mark.parametrize("heavy", ["x", "y"])
def test_a_heavier_column_keeps_its_detail(heavy):
    table = pa.table({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})

    assert mondrian(table, ["x", "y"], k=2, weights={heavy: 2}).figures.gil_by_column[heavy] == 0


def test_a_column_that_bears_on_the_target_keeps_more_detail_unless_weights_are_given():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 30, (2000, 3)), columns=["a", "b", "c"])
    frame["y"] = random.random(2000) < frame.b / 30

    def loss(**settings):
        return mondrian(frame, ["a", "b", "c"], effort="fast", **settings).figures.gil_by_column

    assert loss(target="y")["b"] < 0.6 * loss(keep="y")["b"]
    assert loss(target="y", weights={"b": 1}) == loss(keep="y")


def test_the_median_cut_halves_the_rows_where_the_others_follow_the_gap():
    table = pa.table({"x": [1, 2, 3, 4, 5, 900, 901, 902]})

    def sizes(effort):
        return np.bincount(mondrian(table, "x", k=3, effort=effort).classes).tolist()

    assert (sizes("median"), sizes("fast"), sizes("best")) == ([4, 4], [5, 3], [5, 3])


@pytest.mark.parametrize("effort", ["median", "fast", "best"])
def test_an_outlier_does_not_stop_the_rest_from_being_cut(effort):
    table = pa.table({"x": [*np.linspace(0, 1, 999), 1e15]})

    assert np.bincount(mondrian(table, "x", k=5, effort=effort).classes).max() < 10


def test_a_large_class_is_dealt_into_as_many_groups_as_the_policy_allows():
    table = pa.table({"age": [50] * 20, "finding": ["flu"] * 17 + ["hiv"] * 3})

    assert mondrian(table, "age", k=3).figures.groups == 6
    assert mondrian(table, "age", k=3, sensitive="finding", l=2).figures.groups == 3


def test_risk_before_and_after():
    table = pa.table(
        {"age": [30, 30, 30, 31, 60, 60], "id": [1, 1, 1, 2, 3, 4], "y": [0] * 5 + [1]}
    )

    figures = mondrian(table, "age", k=2, patient="id", target="y").figures

    assert figures.risk_before.model_dump() == {
        "highest": 1,
        "average": 5 / 6,
        "unique_patients": 0.5,
        "largest_patient_share": 1,
        "uniform_classes": {"y": 2},
        "uniform_rows": {"y": 4 / 6},
    }
    assert figures.risk_after.model_dump() == {
        "highest": 0.5,
        "average": 0.5,
        "unique_patients": 0,
        "largest_patient_share": 0.75,
        "uniform_classes": {"y": 1},
        "uniform_rows": {"y": 4 / 6},
    }


def test_unused_categories_of_a_kept_column_do_not_travel_with_it():
    notes = pd.Categorical(["b", "a"], ["someone else's", "b", "a"])

    kept = mondrian(pd.DataFrame({"x": [1, 1], "note": notes}), "x", k=2, keep="note").table["note"]

    assert not pa.types.is_dictionary(kept.type)
    assert kept.to_pylist() == ["a", "b"]


def test_reading_a_policy_loads_no_heavy_library():
    code = "import sys, pipeline.anonymize.policy; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"numba", "numpy", "pandas", "pyarrow", "sklearn"} & set(loaded)


def test_half_precision_numbers_are_numbers():
    table = pa.table({"dose": np.float16([1, 1, 2.5, 2.5]), "level": np.float16([0, 1, 0, 1])})

    released = mondrian(table, qi=["dose"], sensitive=["level"], k=2, l=2, top_coding=False).table

    assert released["dose_max"].to_pylist() == [1, 1, 2.5, 2.5]

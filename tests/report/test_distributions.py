from datetime import date
from math import inf

import pyarrow as pa
import pytest

from pipeline.report.distributions import compare_distributions


def bars(original, released, k=2):
    [found] = compare_distributions(pa.table(original), pa.table(released), list(original), k)
    return {bar.label: pytest.approx((bar.before, bar.after), abs=0.03) for bar in found.bars}


def test_a_range_is_spread_evenly_and_missing_stays_missing():
    days = [0, 0, 1, None] * 1000
    released = {"days_min": [0.0, 0.0, 0.0, None] * 1000, "days_max": [1.0, 1.0, 1.0, None] * 1000}

    assert bars({"days": days}, released) == {
        "0": (0.5, 0.375),
        "1": (0.25, 0.375),
        "(missing)": (0.25, 0.25),
    }


def test_an_open_range_is_spread_as_far_as_the_original_values_go():
    ages = [0, 1, 2, 3] * 1000
    released = {"age_min": [-inf, -inf, 2, 2] * 1000, "age_max": [1, 1, inf, inf] * 1000}

    assert bars({"age": ages}, released) == dict.fromkeys("0123", (0.25, 0.25))


def test_a_set_is_shared_and_a_rare_category_is_not_named():
    wards = ["A"] * 6 + ["B"] * 3 + ["Rare"]
    released = {"ward": [["A"]] * 6 + [["B", "Rare"]] * 4}

    assert bars({"ward": wards}, released) == {
        "A": (0.6, 0.6),
        "B": (0.3, 0.2),
        "(other)": (0.1, 0.2),
    }


def test_dates_are_labelled_as_dates():
    days = {"day": [date(2020, 1, 1), date(2020, 1, 2)]}

    assert bars(days, days) == {"2020-01-01": (0.5, 0.5), "2020-01-02": (0.5, 0.5)}

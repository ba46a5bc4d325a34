"""What a table keeps and loses on its way to a model and back, with no model in between."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.synthesize import SynthesisPolicy
from pipeline.synthesize.encoding.table import TableCodec

ROWS = 600


def round_trip(columns, patients=None, k=11):
    table = pa.table(columns)
    table = table.append_column("flag", pa.array(np.arange(len(table)) % 2))
    patients = np.arange(len(table)) if patients is None else patients
    codec = TableCodec.fit(table, patients, SynthesisPolicy(all_columns=True, k=k))
    codec = TableCodec.model_validate_json(codec.model_dump_json())
    encoded = codec.encode(table)
    within = np.random.default_rng(0).random(encoded.lowest.shape)
    quantiles = encoded.lowest + within * (encoded.highest - encoded.lowest)
    return codec.decode(encoded.levels, quantiles).drop_columns("flag")


CELLS = [
    (pa.int8(), lambda n: n - 128),
    (pa.uint64(), lambda n: 2**64 - 1 - n * 10**15),
    (pa.int64(), lambda n: 2**63 - 1 - n * 10**15),
    (pa.float16(), lambda n: np.float16(n / 4)),
    (pa.float32(), lambda n: n / 10),
    (pa.float64(), lambda n: (n - 100) * 1e300),
    (pa.float64(), lambda n: n * 1e-300),
    (pa.decimal32(7, 2), lambda n: Decimal(n) / 100),
    (pa.decimal128(38, 10), lambda n: Decimal(n) / 8),
    (pa.date32(), lambda n: date(1960, 1, 1) + timedelta(days=40 * n)),
    (pa.date64(), lambda n: date(2020, 1, 1) + timedelta(days=n)),
    (pa.timestamp("s"), lambda n: datetime(2300, 1, 1) + timedelta(hours=n)),
    (pa.timestamp("ns", "Europe/Athens"), lambda n: 1_700_000_000_000_000_000 + n * 123_456_789),
    (pa.time32("s"), lambda n: time(n // 60, n % 60)),
    (pa.duration("ms"), lambda n: timedelta(minutes=n)),
    (pa.bool_(), lambda n: n % 2 == 0),
    (pa.string(), lambda n: ["", "None", "Ίαση", "=1+1"][n % 4]),
    (pa.string_view(), lambda n: "ab"[n % 2]),
    (pa.dictionary(pa.int8(), pa.string()), lambda n: "ab"[n % 2]),
    (pa.null(), lambda n: None),
]


@pytest.mark.parametrize(("kind", "cell"), CELLS, ids=[str(kind) for kind, _ in CELLS])
def test_a_column_keeps_its_type_its_range_and_its_gaps(kind, cell):
    real = pa.array([None if n % 10 == 0 else cell(n % 199) for n in range(ROWS)], kind)

    emitted = round_trip({"x": real})["x"].combine_chunks()

    emitted.validate(full=True)
    assert emitted.type == kind
    assert emitted.is_null() == real.is_null()
    known = set(real.to_pylist()) - {None}
    assert all(min(known) <= value <= max(known) for value in set(emitted.to_pylist()) - {None})


@pytest.mark.parametrize("kind", [pa.int16(), pa.float64(), pa.date32(), pa.string(), pa.bool_()])
def test_an_empty_column_stays_empty(kind):
    assert round_trip({"x": pa.nulls(ROWS, kind)}) == pa.table({"x": pa.nulls(ROWS, kind)})


def test_a_constant_stays_exactly_constant():
    real = {"site": ["Athens"] * ROWS, "big": [2**62 + 1] * ROWS}

    assert round_trip(real).to_pydict() == real


def test_ordered_categories_keep_their_order_and_lose_the_rare_one():
    indices = pa.array([2] * 300 + [0] * 297 + [1] * 3, pa.int8())
    real = pa.DictionaryArray.from_arrays(indices, ["low", "rare", "high"], ordered=True)

    emitted = round_trip({"x": real})["x"].chunk(0)

    assert emitted.type == real.type
    assert emitted.dictionary.to_pylist() == ["low", "high"]


def test_rare_categories_become_missing_once_k_patients_have_one():
    real = ["common"] * 580 + ["a"] * 10 + ["b"] * 10

    assert round_trip({"x": real})["x"].to_pylist() == ["common"] * 580 + [None] * 20


def test_one_patient_with_many_rows_does_not_make_a_value_common():
    patients = np.maximum(np.arange(ROWS), 49)
    real = {"ward": ["own"] * 50 + ["a", "b"] * 275, "days": [900] * 50 + [1, 2] * 275}

    emitted = round_trip(real, patients).to_pydict()

    assert (set(emitted["ward"]), set(emitted["days"])) == ({"a", "b"}, {1, 2})


def test_a_few_high_counts_join_the_nearest_common_one():
    real = [0] * 500 + [1] * 70 + [2] * 27 + [3, 5, 9]

    assert round_trip({"x": real})["x"].to_pylist() == [0] * 500 + [1] * 70 + [2] * 30


def test_numbers_named_as_codes_are_never_blended():
    real = [1, 7] * 280 + list(range(100, 140))

    assert round_trip({"ward_id": real})["ward_id"].to_pylist() == [1, 7] * 280 + [None] * 40


def test_zeros_stay_zeros_and_the_tail_keeps_its_size():
    random = np.random.default_rng(0)
    real = np.where(random.random(5000) < 0.8, 0, random.lognormal(5, 2, 5000).round(2))

    emitted = round_trip({"cost": real})["cost"].to_numpy()

    assert np.array_equal(emitted == 0, real == 0)
    assert np.quantile(emitted, 0.98) == pytest.approx(np.quantile(real, 0.98), rel=0.15)
    assert np.array_equal(emitted, emitted.round(2))


def test_the_limit_is_not_written_over_and_over():
    real = np.random.default_rng(0).lognormal(3, 1, 5000).round(3)

    emitted = round_trip({"bmi": real})["bmi"].to_numpy()

    assert np.count_nonzero(emitted == np.sort(real)[-11]) <= 1


def test_precision_follows_the_part_of_the_range():
    random = np.random.default_rng(0)
    real = np.append((random.random(100) * 2).round(2), random.integers(2, 90, 2000))

    emitted = round_trip({"age": real})["age"].to_numpy()

    assert (emitted[emitted > 5] % 1 == 0).all()
    assert (emitted[emitted < 2] % 1 > 0).mean() > 0.9


def test_whole_numbers_keep_their_step():
    real = np.random.default_rng(0).integers(100, 900, ROWS) * 1000

    assert not (round_trip({"platelets": real})["platelets"].to_numpy() % 1000).any()


def test_nan_and_infinity_count_as_missing():
    real = [np.nan, np.inf, -np.inf, 1.0, 2.0] * 100

    assert round_trip({"x": real})["x"].to_pylist() == [None, None, None, 1.0, 2.0] * 100


def test_a_date_that_follows_another_keeps_its_gap():
    random = np.random.default_rng(0)
    admitted = np.datetime64("2015-01-01") + random.integers(0, 3000, ROWS)
    days = random.integers(0, 4, ROWS)

    emitted = round_trip({"admitted": admitted, "discharged": admitted + days})

    gaps = (emitted["discharged"].to_numpy() - emitted["admitted"].to_numpy()).astype(int)
    assert gaps.min() >= 0
    assert (gaps == days).mean() > 0.97


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.none() | st.integers(-9, 9) | st.floats(-1e6, 1e6), st.integers(0, 12))),
    st.integers(2, 4),
)
def test_every_emitted_number_has_k_patients_at_or_beyond_it_on_each_side(rows, k):
    rows += [(None, patient) for patient in range(20, 30)]
    values, patients = zip(*rows, strict=True)

    emitted = round_trip({"x": pa.array(values, pa.float64())}, np.array(patients), k)

    present = [(value, patient) for value, patient in rows if value is not None]
    for number in set(emitted["x"].drop_null().to_pylist()):
        assert len({patient for value, patient in present if value <= number}) >= k
        assert len({patient for value, patient in present if value >= number}) >= k

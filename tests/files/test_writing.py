import csv
from datetime import date
from math import inf

import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.files import read_table, write_table

TABLE = pa.table(
    {
        "=note": ["=1+1", "'@x", "-", None, 'a,"b"\nc'],
        "set": [["a", '"Ω'], None, [], ["x", None], ["=y"]],
        "low": [-1.5, inf, -inf, None, 1e20],
        "id": [-(2**63), 2**63 - 1, None, 0, -1],
        "day": [date(2020, 1, 2)] * 5,
        "yes": [True, False, None, True, True],
    }
)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_what_is_written_reads_back_and_is_private(tmp_path, name):
    write_table(TABLE, tmp_path / name)
    assert read_table(tmp_path / name).to_pydict() == TABLE.to_pydict()
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


def test_text_cannot_run_as_a_formula_and_numbers_are_unharmed(tmp_path):
    write_table(TABLE, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        header, first, *_ = csv.reader(file)
    assert header[0] == "'=note"
    assert first[:4] == ["'=1+1", '["a","\\"Ω"]', "-1.5", "-9223372036854775808"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    with pytest.raises(pa.ArrowException):
        write_table(pa.table({"bytes": [b"\xff"]}), out)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "old")]


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(WardflowError, match="must end in"):
        write_table(TABLE, tmp_path / "out.xls")

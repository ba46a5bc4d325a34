"""Lists of patients as people save them."""

import pyarrow as pa
import pytest

from pipeline.errors import WardflowError
from pipeline.release.key import Key
from pipeline.release.patient_list import read_patient_list

KEY = Key("k" * 32)


def patients_in(tmp_path, content):
    path = tmp_path / "list.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return set(KEY.patients(read_patient_list(path)))


@pytest.mark.parametrize(
    "content",
    [
        "00417\nAB9\n",
        "\ufeff00417\r\n\r\nAB9",
        '"00417",\n "AB9" ;\n',
        "417\nab9\n417\n",
        "417.0\nAB 9\n",
        "４１７\nAB9\u00a0\u200b\n",
        '="00417"\n\'AB9\n',
    ],
)
def test_the_same_patients_are_found_however_the_list_was_saved(tmp_path, content):
    assert patients_in(tmp_path, content) == set(KEY.patients(pa.array(["00417", "AB9"])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("417\n418,Smith\n", "list.txt:2: this line has several fields"),
        ("4.17E+11\n", "list.txt:1: a spreadsheet has rounded"),
        ("417\n".encode("utf-16"), "not UTF-8"),
        ("417\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_list_that_would_miss_patients_is_refused_without_quoting_it(tmp_path, content, message):
    with pytest.raises(WardflowError, match=message) as refusal:
        patients_in(tmp_path, content)

    assert "417" not in str(refusal.value).replace(str(tmp_path), "")


def test_hashes_differ_by_patient_by_kind_and_by_key():
    keys = pa.array(["1", "10", "100", "1.1", "A1"])

    hashes = [*KEY.patients(keys), *KEY.encounters(keys), *Key("other" * 8).patients(keys)]

    assert len(set(hashes)) == 15

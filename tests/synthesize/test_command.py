import pyarrow.parquet as pq
import pytest

from pipeline.files import read_table, write_table
from pipeline.synthesize import Generator
from tests.synthesize.tables import clinic

pytestmark = pytest.mark.usefixtures("brief_training")

REAL = clinic(400)


@pytest.fixture
def source(tmp_path):
    table = REAL.append_column("mrn", [[f"{n % 300:05}" for n in range(400)]])
    write_table(table.append_column("icd", [["250.1", "250.10"] * 200]), tmp_path / "real.csv")
    return tmp_path / "real.csv"


def test_a_file_is_synthesized(wardflow, source, tmp_path):
    (tmp_path / "rules.yaml").write_text("- {column: age, max: 75}")
    options = ["--target", "DIED", "--patient", "mrn", "--drop", "weight,ward", "--rows", 120]
    options += ["--categorical", "icd", "--constraints", tmp_path / "rules.yaml", "--seed", 0]

    figures = wardflow("synthesize", source, tmp_path / "out.parquet", *options, "--json").figures

    written = pq.read_table(tmp_path / "out.parquet").to_pandas()
    assert list(written) == ["age", "pressure", "creatinine", "DIED", "icd"]
    assert (len(written), figures["fit"]["patients"], figures["gate"]["passed"]) == (120, 300, True)
    assert set(written["icd"]) == {"250.1", "250.10"}
    assert written["age"].max() <= 75


def test_a_person_is_told_what_was_assumed(wardflow, source, tmp_path):
    options = ["--drop", "mrn", "--seed", 0, "--model", "vae"]

    finished = wardflow("synthesize", source, tmp_path / "out.csv", *options)

    assert read_table(tmp_path / "out.csv").num_rows == 400
    for words in ("Trained vae", "give --patient", "Privacy gate passed"):
        assert words in finished.out


def test_a_failed_gate_writes_nothing(wardflow, tmp_path, monkeypatch):
    write_table(REAL, tmp_path / "real.parquet")
    monkeypatch.setattr(Generator, "sample", lambda *arguments: REAL)

    finished = wardflow("synthesize", tmp_path / "real.parquet", tmp_path / "out.csv")

    assert finished.code == 1
    assert "The privacy gate failed, so nothing is released: rare_values" in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["real.parquet"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["real.csv"], "would overwrite the input"),
        (["out.txt"], "must end in"),
        (["out.csv"], '"mrn" looks like an identifier'),
        (["out.csv", "--constraints", "real.csv"], "expected a YAML list"),
        (["out.csv", "--constraints", "none.yaml"], "none.yaml: No such file"),
    ],
)
def test_bad_input_gets_one_message(wardflow, source, monkeypatch, arguments, message):
    monkeypatch.chdir(source.parent)

    finished = wardflow("synthesize", source, *arguments)

    assert (finished.code, finished.out) == (1, "")
    assert message in finished.err
    assert list(source.parent.iterdir()) == [source]

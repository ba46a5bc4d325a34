import pyarrow.parquet as pq
import pytest

STAYS = """\
name,mrn,age,zip,stage,finding
Ann,01,30,01234,low,flu
Bob,1,32,01239,low,hiv
Cy,2,70,90210,high,flu
Di,3,71,90210,mid,hiv
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "stays.csv"
    path.write_text(STAYS)
    return path


def test_only_columns_with_a_role_are_written(wardflow, source, tmp_path):
    out = tmp_path / "out.parquet"
    options = "--qi age,zip --qi stage --k 2 --patient mrn --prefixes zip --weight age=2"
    options += " --ordered stage=low,mid,high --sensitive finding --l 2 --t 0.1 --no-top-coding"

    figures = wardflow("anonymize", source, out, *options.split(), "--json").figures

    assert (figures["patients"], figures["classes"], figures["smallest_class"]) == (4, 2, 2)
    assert pq.read_table(out).to_pydict() == {
        "age_min": [30, 30, 70, 70],
        "age_max": [32, 32, 71, 71],
        "zip": ["0123*", "0123*", "90210", "90210"],
        "stage": [["low"], ["low"], ["high", "mid"], ["high", "mid"]],
        "finding": ["flu", "hiv", "flu", "hiv"],
    }


def test_the_summary_says_when_rows_stood_in_for_patients(wardflow, source, tmp_path):
    finished = wardflow("anonymize", source, tmp_path / "out.csv", "--qi", "age", "--k", "2")

    assert "Each row was counted as a patient" in finished.out
    assert (tmp_path / "out.csv").read_text().splitlines()[1::2] == ["-inf,32", "70,inf"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--qi agee --k 2", 'no column "agee" (closest: "age")'),
        ("--qi age", "has 4 patients, and k = 11"),
        ("--qi age --k 2 --sensitive finding --l 3", "lacks distinct l-diversity"),
        ("--qi stage --k 2 --hierarchy stage={tree}", "is not in the hierarchy"),
        ("--qi stage --k 2 --hierarchy stage=nowhere.csv", "cannot read this hierarchy"),
        ("--qi age --k 2 --weight age", "--weight takes a column, an equals sign"),
        ("--qi age --k 2 --keep mrn --patient mrn", "identifies patients"),
        ("--qi age --k 2 --keep MRN --patient mrn", "same column"),
        ("--qi age --k 2 --keep AGE", "same column"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(wardflow, source, tmp_path, options, message):
    tree, out = tmp_path / "stages.csv", tmp_path / "out.csv"
    tree.write_text("low;*\nmid;*\n")

    finished = wardflow("anonymize", source, out, *options.format(tree=tree).split())

    assert (finished.code, finished.out, out.exists()) == (1, "", False)
    assert message in finished.err


def test_the_input_is_never_overwritten(wardflow, source):
    assert wardflow("anonymize", source, source, "--qi", "age", "--k", "2").code == 1
    assert source.read_text() == STAYS


@pytest.mark.parametrize("delimiter", [";", ",", "\t", ", "])
def test_a_hierarchy_as_people_save_it_matches_the_table(wardflow, tmp_path, delimiter):
    source, tree, out = (tmp_path / name for name in ("in.csv", "tree.csv", "out.parquet"))
    source.write_text("ward,n\nΜΕΘ,1\nΠαθολογική,2\n", encoding="utf-8")
    lines = "\ufeffΜΕΘ;Ιατρικά;*\r\nΠαθολογικη\u0301 ;Ιατρικά;*\r\n".replace(";", delimiter)
    tree.write_text(lines, encoding="utf-8")

    wardflow("anonymize", source, out, "--qi", "ward", "--k", "2", "--hierarchy", f"ward={tree}")

    assert pq.read_table(out)["ward"].to_pylist() == ["Ιατρικά"] * 2

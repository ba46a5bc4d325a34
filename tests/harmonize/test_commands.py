import json

from pipeline.files import read_table
from pipeline.harmonize import harmonize


def test_harmonize_leaves_out_opt_outs_and_numbers_patients(hospital, wardflow, tmp_path):
    hospital.visits("a,1,2020-01-01,2020-01-03", "b,2,2020-01-01,2020-01-02", "c,2,2020-05-01,")
    hospital.write(refusals="id; 001").mapping("opt_out: {table: refusals, patient: id}\n")
    figures = wardflow(
        *("harmonize", hospital.folder, tmp_path / "out.csv", "--mapping", hospital.mapping_file),
        *("--patient-column", "P", "--json"),
    ).figures
    assert figures["counts"]["entities"]["encounter"]["excluded"] == {"patient opted out": 1}
    assert figures["problems"] is None
    assert read_table(tmp_path / "out.csv", columns=["P", "SEX"]).to_pylist() == [
        {"P": 0, "SEX": "Male"}
    ]


def test_a_missing_column_gives_one_message_and_no_output(hospital, wardflow, tmp_path):
    hospital.write(visits="id,patient,start,stop_dt").mapping()
    out = tmp_path / "out.csv"
    failed = wardflow("harmonize", hospital.folder, out, "--mapping", hospital.mapping_file)
    assert failed.code == 1
    assert failed.err == (
        f'Error: {hospital.mapping_file}:13: encounter.discharged: column "stop" is not in '
        'table visits (closest: "stop_dt").\n'
    )
    assert not out.exists()


def test_profile_shows_no_value_held_by_fewer_than_11_patients(hospital, wardflow):
    common = [f"{patient},COMMON" for patient in range(11)]
    rare = [f"{patient},RARE" for patient in range(10)] * 5
    hospital.write(patients="who,ward; " + "; ".join(common + rare))
    source = hospital.folder / "patients.csv"
    assert "COMMON" not in wardflow("profile", source).out

    printed = wardflow("profile", source, "--patient", "who", "--json").out
    assert "RARE" not in printed
    assert json.loads(printed)["tables"][0]["columns"][1]["values"] == ["COMMON"]


def test_profile_drafts_a_flat_mapping_that_works(hospital, wardflow):
    rows = [
        f"{n},N{n},p{n}@example.org,{20 + n % 7},{n % 2},{1 - n % 2},{n % 3 // 2}"
        for n in range(30)
    ]
    hospital.write(patients="; ".join(["patient_id,surname,contact,age,SEX_F,SEX_M,label", *rows]))
    figures = wardflow("profile", hospital.folder, "--json").figures
    risks = {column["name"]: column["risk"] for column in figures["tables"][0]["columns"]}
    assert risks["surname"] == risks["contact"] == "direct identifier"
    assert figures["policy"]["quasi_identifiers"] == ["age", "SEX"]
    assert figures["policy"]["target"] == "label"

    result = harmonize(hospital.folder, hospital.mapping(base=figures["mapping"]))
    assert result.table.to_pylist()[0] == {"age": 20, "SEX": "M", "label": 0}


def test_profile_does_not_take_the_rows_of_a_patients_results_for_patients(hospital, wardflow):
    (hospital.folder / "patients.csv").unlink()
    hospital.visits("a,1,2020-01-01,2020-01-02")
    hospital.write(patient_results="; ".join(["id,who,test", *(f"{n},x,RARE" for n in range(20))]))
    assert "RARE" not in wardflow("profile", hospital.folder).out


def test_profile_does_not_take_a_measurement_for_the_patients_number(hospital, wardflow):
    hospital.write(patients="; ".join(["id,sex", *(f"{n},F" for n in range(100))]))
    hospital.visits("a,1,2020-01-01,2020-01-02")
    hospital.write(labs="; ".join(["test,level", *(f"RARE,{n % 15}" for n in range(40))]))
    assert "RARE" not in wardflow("profile", hospital.folder).out


def test_profile_drafts_a_greek_export_that_works(hospital, wardflow):
    (hospital.folder / "patients.csv").unlink()
    numbers = range(1, 31)
    tables = {
        "ΑΣΘΕΝΕΙΣ": ["ΑΜΚΑ;ΦΑΚΕΛΟΣ;ΠΑΤΡΟΣ;Τ.Κ.;ΦΥΛΟ"]
        + [f"0101700{n:04};{n:05};ΗΛΙΑΣ;10431;ΘΗΛΥ" for n in numbers],
        "ΝΟΣΗΛΕΙΕΣ": ["ΑΡ. ΠΕΡΙΣΤΑΤΙΚΟΥ;ΦΑΚΕΛΟΣ;ΕΙΣΑΓΩΓΗ;ΕΞΟΔΟΣ;ΤΥΠΟΣ"]
        + [f"{m}/{n};{n:05};13/{m}/2020;15/{m}/2020;Εσωτερικός" for n in numbers for m in (1, 6)],
        "ΣΥΓΧΩΝΕΥΣΕΙΣ": ["ΠΑΛΑΙΟΣ;ΝΕΟΣ", "2;3"],
    }
    for name, lines in tables.items():
        (hospital.folder / f"{name}.csv").write_text("\r\n".join(lines), encoding="cp1253")

    profiled = wardflow("profile", hospital.folder, "--encoding", "cp1253", "--json")

    assert "10431" not in profiled.out
    assert "ΗΛΙΑΣ" not in str(profiled.figures)
    result = hospital.run(base=profiled.figures["mapping"])
    assert len(result.patients.unique()) == 29
    assert result.table["SEX"].unique().to_pylist() == ["Female"]

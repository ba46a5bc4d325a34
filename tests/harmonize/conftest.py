from datetime import date

import pytest

from pipeline.harmonize import harmonize, load_mapping

MAPPING = """\
format: 1
patient:
  table: patients
  key: id
  sex: {column: sex, codes: {F: Female, M: Male}}
  born: born
  died: died
encounter:
  table: visits
  key: id
  patient: patient
  admitted: start
  discharged: stop
"""
PATIENTS = "id,sex,born,died; 1,F,1970-06-15,; 2,M,1950-01-01,"


class Hospital:
    """A folder of CSV files, each given as its rows with `; ` between them."""

    def __init__(self, folder):
        self.folder, self.problems = folder / "source", folder / "problems.csv"
        self.mapping_file = folder / "mapping.yaml"
        self.folder.mkdir()
        self.write(patients=PATIENTS)

    def write(self, **tables):
        for name, rows in tables.items():
            (self.folder / f"{name}.csv").write_text(rows.replace("; ", "\n"), encoding="utf-8")
        return self

    def visits(self, *rows, more=""):
        return self.write(visits="; ".join([f"id,patient,start,stop{more}", *rows]))

    def mapping(self, more="", base=MAPPING):
        """`more` continues the encounter section where it is indented."""
        self.mapping_file.write_text(base + more, encoding="utf-8")
        return load_mapping(self.mapping_file)

    def run(self, more="", base=MAPPING, **how):
        how.setdefault("as_of", date(2022, 1, 1))
        return harmonize(self.folder, self.mapping(more, base), problems=self.problems, **how)

    def rows(self, *columns, **how):
        return [tuple(row.values()) for row in self.run(**how).table.select(columns).to_pylist()]


@pytest.fixture
def hospital(tmp_path):
    return Hospital(tmp_path)

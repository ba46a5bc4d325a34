"""A flat source whose categories attack pages and spreadsheets, and whose secrets are marked."""

import csv

from ruamel.yaml import YAML

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=1+1"
MARKER = "MARKER7Q"

_MAPPING = {
    "format": 1,
    "closed": True,
    "flat": {
        "table": "stays",
        "key": "stay",
        "patient": "patient",
        "columns": {
            "age": {"column": "age", "type": "integer"},
            "ward": {"column": "ward"},
            "unit": {"column": "unit"},
            "name": {"column": "name"},
            "again": {"column": "again", "type": "flag", "codes": {"y": 1, "n": 0}},
        },
    },
}


def dataset(folder):
    """Writes the source, and returns its entry for wardflow.yaml."""
    folder.mkdir()
    YAML().dump(_MAPPING, folder / "mapping.yaml")
    write_stays(folder)
    return {
        "source": str(folder),
        "mapping": str(folder / "mapping.yaml"),
        "policy": {
            "quasi_identifiers": ["age", "ward"],
            "plain": ["unit", "again"],
            "target": "again",
        },
    }


def write_stays(folder, stays=400, yes="y"):
    """`name` has no role. The last row is rejected, as it has no patient."""
    with (folder / "stays.csv").open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["stay", "patient", "age", "ward", "unit", "name", "again"])
        for n in range(stays):
            key, category = f"{MARKER}-{folder.name}-{n}", (SCRIPT, FORMULA)[n % 2]
            out.writerow([key, key, 20 + n % 61, category, category, MARKER, "n" if n % 3 else yes])
        out.writerow([f"{MARKER}-a", "", 50, MARKER, MARKER, MARKER, "n"])

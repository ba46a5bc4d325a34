"""Writes a dataset to a file, with its data dictionary beside it."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline.files import check_writable, write_table
from pipeline.postgres.database import Database
from pipeline.warehouse.describe import unpack_flags
from pipeline.warehouse.read import View, distinct_rows

_IDS = {
    "site": "The hospital.",
    "release_id": "The release that brought the row.",
    "group_id": "Within a release, the rows that would be withdrawn together.",
}
_NOTES_ON_CLASSES = [
    "Rows carry no patient key, so a patient's rows may fall into both training and test folds.",
    "An infinite bound (for dates, 0001-01-01 or 9999-12-31) is open: extreme values are hidden.",
    "Two missing bounds mean a missing value. A missing lower bound alone means missing or at most "
    "the upper bound. A null inside a set means missing.",
]
_NOTES_ON_SYNTHETIC = ["These rows are synthetic. None of them is a real patient's record."]
_NOTES_ON_READMISSION = [
    "The label counts readmissions for any cause, to the same hospital only.",
    "History columns count only the stays that the hospital's source holds.",
]


def export(warehouse: Database, view: View, path: Path, as_features: bool) -> tuple[int, Path]:
    """Returns the number of rows, and the dictionary's path."""
    check_writable(path)
    stored = distinct_rows(warehouse, view)
    table = stored.drop_columns("copies")
    if as_features:
        table = _features(table, view)
    table = table.take(np.repeat(np.arange(table.num_rows), stored["copies"].to_numpy()))
    dictionary = path.with_name(f"{path.name}.dictionary.csv")
    write_table(table, path)
    write_table(_dictionary(table, view), dictionary)
    return table.num_rows, dictionary


def _features(table: pa.Table, view: View) -> pa.Table:
    if _is_packed(view):
        return unpack_flags(table.drop_columns(list(_IDS)))

    from pipeline.anonymize.encoder import ReleaseEncoder

    label = [view.manifest.target] if view.manifest.target else []
    encoder = ReleaseEncoder(max_categories=5000)
    matrix = encoder.fit_transform(table.drop_columns([*_IDS, *label]))
    features = dict(zip(encoder.get_feature_names_out(), matrix.T, strict=True))
    return pa.table(features | {name: table[name] for name in label})


def _is_packed(view: View) -> bool:
    return view.manifest.synthetic and any(c.type == "text[]" for c in view.manifest.columns)


def _dictionary(table: pa.Table, view: View) -> pa.Table:
    manifest = view.manifest
    known = {name: ("identifier", meaning) for name, meaning in _IDS.items()}
    known |= {column.name: (column.role, column.description) for column in manifest.columns}
    feature = ("feature", "The middle of the class's range, or a category's share of its set.")
    if _is_packed(view):
        feature = ("feature", "1 if the patient has a diagnosis in this ICD category.")
    entries = [(name, *known.get(name, feature)) for name in table.column_names]
    notes = _NOTES_ON_SYNTHETIC if manifest.synthetic else _NOTES_ON_CLASSES
    if "READMISSION_30_DAYS" in known:
        notes = notes + _NOTES_ON_READMISSION
    entries += [("", "note", note) for note in notes]
    return pa.table(list(zip(*entries, strict=True)), names=["column", "role", "description"])

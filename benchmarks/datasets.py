"""The public tables that the benchmarks use, read from a folder of the user's own downloads.

docs/benchmarks/README.md lists the files and their authors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
]


@dataclass(frozen=True)
class Dataset:
    """A prepared table. `numeric` and `categorical` are its features; the target is 0 or 1."""

    name: str
    frame: pd.DataFrame
    numeric: list[str]
    categorical: list[str]
    target: str
    patient: str | None = None

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.categorical]


def adult_for_anonymization(folder: Path) -> Dataset:
    """The 30,162 complete rows of adult.data; the features are the eight quasi-identifiers."""
    frame = _read_adult(folder, "adult.data")
    complete = frame[~frame.isin(["?"]).any(axis=1)].reset_index(drop=True)
    categorical = ["workclass", "marital-status", "occupation", "race", "sex", "native-country"]
    return Dataset("Adult", complete, ["age", "education-num"], categorical, "income")


def diabetes130(folder: Path) -> Dataset:
    """All 101,766 stays and all columns; the features are the seven quasi-identifiers."""
    codes = dict.fromkeys(["diag_1", "diag_2", "diag_3"], "str")
    path = _locate(folder, "diabetes130/diabetic_data.csv")
    frame = pd.read_csv(path, keep_default_na=False, dtype=codes)
    frame["age"] = frame["age"].str.extract(r"(\d+)", expand=False).astype(int) + 5
    frame["readmitted"] = (frame["readmitted"] == "<30").astype(int)
    numeric = ["age", "time_in_hospital", "number_inpatient"]
    categorical = ["race", "gender", "admission_type_id", "discharge_disposition_id"]
    return Dataset("Diabetes-130", frame, numeric, categorical, "readmitted", "patient_nbr")


def adult(folder: Path) -> Dataset:
    """Both files, 48,842 rows, with `?` as a category."""
    parts = [_read_adult(folder, "adult.data"), _read_adult(folder, "adult.test")]
    return _whole_table("Adult", pd.concat(parts, ignore_index=True), "income")


def pima(folder: Path) -> Dataset:
    """768 rows without age."""
    frame = pd.read_csv(_locate(folder, "pima/diabetes.csv"))
    return _whole_table("Pima", frame.drop(columns="Age"), "Outcome")


def ilpd(folder: Path) -> Dataset:
    """583 rows without age and sex; 1 marks a liver patient."""
    frame = pd.read_csv(_locate(folder, "ilpd/ilpd.csv")).drop(columns=["age", "sex"])
    frame["label"] = (frame["label"] == 1).astype(int)
    return _whole_table("ILPD", frame, "label")


def stroke(folder: Path) -> Dataset:
    """5,110 rows without the identifier. The file lists its positives first."""
    frame = pd.read_csv(_locate(folder, "stroke/healthcare-dataset-stroke-data.csv"))
    return _whole_table("Stroke", frame.drop(columns="id"), "stroke")


FOR_ANONYMIZATION: dict[str, Callable[[Path], Dataset]] = {
    "adult": adult_for_anonymization,
    "diabetes130": diabetes130,
}
FOR_SYNTHESIS: dict[str, Callable[[Path], Dataset]] = {
    "adult": adult,
    "pima": pima,
    "ilpd": ilpd,
    "stroke": stroke,
}


def split(dataset: Dataset, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Training, validation and test rows, 70/15/15, stratified by the target."""
    from sklearn.model_selection import train_test_split

    frame, target = dataset.frame, dataset.target
    train, rest = train_test_split(frame, train_size=0.7, stratify=frame[target], random_state=seed)
    valid, test = train_test_split(rest, train_size=0.5, stratify=rest[target], random_state=seed)
    return train.reset_index(drop=True), valid.reset_index(drop=True), test.reset_index(drop=True)


def _whole_table(name: str, frame: pd.DataFrame, target: str) -> Dataset:
    features = frame.drop(columns=target)
    numbers = features.select_dtypes("number")
    numeric = [column for column in numbers if numbers[column].nunique() > 2]
    categorical = [column for column in features if column not in numeric]
    return Dataset(name, frame, numeric, categorical, target)


def _read_adult(folder: Path, name: str) -> pd.DataFrame:
    path = _locate(folder, f"adult/{name}")
    frame = pd.read_csv(path, names=ADULT_COLUMNS, skipinitialspace=True, comment="|")
    frame["income"] = frame["income"].str.startswith(">").astype(int)
    return frame


def _locate(folder: Path, name: str) -> Path:
    for path in (Path(folder, name), Path(folder, f"{name}.gz")):
        if path.is_file():
            return path
    raise SystemExit(f"{Path(folder, name)} is missing. Download it, or point --data at it.")

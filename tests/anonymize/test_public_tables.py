from dataclasses import replace

import pandas as pd
import pytest
from pycanon import anonymity

from benchmarks import anonymize, datasets
from pipeline.anonymize import mondrian


@pytest.fixture(scope="module")
def tables(shared):
    return {name: load(shared / "data") for name, load in datasets.FOR_ANONYMIZATION.items()}


def as_pycanon_reads(result, sensitive):
    """The release with its quasi-identifiers as text, and their names."""
    frame = result.table.to_pandas()
    shown = frame.drop(columns=sensitive).map(
        lambda cell: str(cell.tolist() if hasattr(cell, "tolist") else cell)
    )
    return pd.concat([shown, frame[sensitive]], axis=1), list(shown)


@pytest.mark.parametrize(
    ("name", "effort", "most"),
    [
        ("adult", "fast", 0.047),
        ("adult", "best", 0.038),
        ("diabetes130", "fast", 0.022),
        ("diabetes130", "best", 0.0165),
    ],
)
def test_loss_stays_low_and_pycanon_confirms_k(tables, name, effort, most):
    data = tables[name]

    result = mondrian(data.frame, data.features, k=10, categorical=data.categorical, effort=effort)

    assert result.figures.gil <= most
    assert result.figures.gil == pytest.approx(
        anonymize.gil(
            data.frame[data.features].iloc[result.source_rows], result.classes, data.categorical
        )
    )
    assert anonymity.k_anonymity(*as_pycanon_reads(result, [])) == 10


@pytest.mark.parametrize(
    ("name", "sensitive"),
    [("adult", ["relationship", "hours-per-week"]), ("diabetes130", ["insulin", "num_procedures"])],
)
def test_pycanon_confirms_l_and_t(tables, name, sensitive):
    data = replace(tables[name], frame=tables[name].frame.head(1500))  # pycanon is slow
    settings = {"patient": data.patient, "l": 2, "diversity": "entropy", "t": 0.2}

    result = mondrian(
        data.frame,
        data.features,
        sensitive=sensitive,
        categorical=data.categorical,
        effort="fast",
        **settings,
    )

    frame, qi = as_pycanon_reads(result, sensitive)
    assert result.figures.classes > 10
    assert anonymity.l_diversity(frame, qi, sensitive) >= 2
    assert anonymity.entropy_l_diversity(frame, qi, sensitive) >= 2
    assert anonymity.t_closeness(frame, qi, sensitive) <= 0.2


def test_arx_hierarchies_are_read_as_they_are(shared):
    folder = shared / "data" / "adult" / "arx"
    frame = pd.read_csv(folder / "adult.csv.gz", sep=";")
    trees = {name: folder / f"adult_hierarchy_{name}.csv" for name in frame}

    result = mondrian(frame, list(frame), k=5, hierarchies=trees, effort="fast")

    assert anonymity.k_anonymity(result.table.to_pandas(), list(frame)) == 5
    assert {"39", "35-39", "30-39"} <= set(result.table["age"].to_pylist())


def test_the_benchmark_runs(shared, capsys):
    anonymize.main(["--data", str(shared / "data"), "--quick"])

    printed = capsys.readouterr().out
    assert "| Diabetes-130 | best |" in printed
    assert "| stays | 1,000 | 8 | best |" in printed

"""Mondrian beside anonypy: loss and time on public tables, a model's AUC, and scaling."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import anonypy.mondrian
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from benchmarks.datasets import Dataset
from benchmarks.measure import Measured, measure, measure_wardflow, parser, print_table
from pipeline.anonymize import mondrian
from pipeline.anonymize.encoder import ReleaseEncoder

K = 10
EFFORTS = ("fast", "best")
# Beyond this anonypy takes minutes.
PEER_ROWS = 10_000


def stays(rows: int, columns: int) -> pa.Table:
    """Made-up stays with repeat patients: whole numbers with long tails, and skewed categories."""
    random = np.random.default_rng(0)
    patients = random.integers(0, rows * 6 // 10, rows)
    earlier = random.geometric(0.4, rows) - 1
    outcomes = pa.array(["Improvement", "Healing", "No change", "Deterioration", "Unknown"])
    makers = [
        lambda: random.normal(58, 22, rows).clip(0, 90).astype(int)[patients],
        lambda: pa.array(["Female", "Male"]).take(random.integers(0, 2, rows)[patients]),
        lambda: random.lognormal(1.2, 0.9, rows).astype(int) + 1,
        lambda: outcomes.take(random.choice(5, rows, p=[0.6, 0.2, 0.1, 0.05, 0.05])),
        lambda: random.binomial(1, 0.1, rows),
        lambda: earlier,
        lambda: (earlier * random.lognormal(1.4, 0.7, rows)).astype(int),
        lambda: (random.binomial(earlier, 0.1) * random.lognormal(1, 1, rows)).astype(int),
    ]
    table = {f"q{index}": makers[index % len(makers)]() for index in range(columns)}
    return pa.table(table | {"patient": patients})


def distinct_floats(rows: int, columns: int) -> pa.Table:
    random = np.random.default_rng(0)
    return pa.table({f"q{index}": random.lognormal(size=rows) for index in range(columns)})


def heavy_ties(rows: int, columns: int) -> pa.Table:
    """Four values in five are zero, and the rest have a very long tail."""
    random = np.random.default_rng(0)
    return pa.table({f"q{index}": random.zipf(2.9, rows) - 1 for index in range(columns)})


def run_peer(frame: pd.DataFrame, categorical: list[str]) -> Measured[float]:
    """anonypy's GIL and the time of its partitioning alone, without writing out its classes."""
    typed = frame.astype(dict.fromkeys(categorical, "category"))
    run = measure(lambda: anonypy.mondrian.Mondrian(typed, list(typed)).partition(K))
    classes = np.empty(len(frame), int)
    for number, rows in enumerate(run.result):
        classes[rows] = number
    return replace(run, result=gil(frame, classes, categorical))


def gil(frame: pd.DataFrame, classes: np.ndarray, categorical: list[str]) -> float:
    losses = []
    for name, values in frame.items():
        by_class = values.groupby(classes)
        if name in categorical:
            losses.append((by_class.transform("nunique") - 1) / (values.nunique() - 1))
        else:
            losses.append((by_class.transform("max") - by_class.transform("min")) / np.ptp(values))
    return float(np.mean(losses))


def against_peer(dataset: Dataset) -> Iterator[list]:
    frame = dataset.frame[dataset.features]
    peer = run_peer(frame, dataset.categorical)
    yield [dataset.name, "anonypy", f"{peer.result:.4f}", peer.cpu_seconds, None]
    for effort in ("median", *EFFORTS):
        settings = {"k": K, "effort": effort, "categorical": dataset.categorical}
        run = measure(partial(mondrian, frame, dataset.features, **settings), repeats=3)
        gil, speed = run.result.figures.gil, peer.cpu_seconds / run.cpu_seconds
        yield [dataset.name, effort, f"{gil:.4f}", run.cpu_seconds, speed]


def utility(dataset: Dataset, splits: int) -> Iterator[list]:
    """Train on the original or on its release at k = 11; test on unseen patients' real rows."""
    frame, features, target = dataset.frame, dataset.features, dataset.target
    scores: dict[str, list[float]] = {}
    splitter = GroupShuffleSplit(splits, test_size=0.25, random_state=0)
    for seen, unseen in splitter.split(frame, groups=frame[dataset.patient]):
        train, test = frame.iloc[seen], frame.iloc[unseen]
        tables = {"original": pa.table(dict(train[[*features, target]]))}
        for effort in EFFORTS:
            roles = {"patient": dataset.patient, "categorical": dataset.categorical}
            tables[effort] = mondrian(train, features, target=target, effort=effort, **roles).table
        for name, table in tables.items():
            booster = HistGradientBoostingClassifier(max_depth=4, early_stopping=False)
            model = make_pipeline(ReleaseEncoder(dataset.categorical), booster)
            model.fit(table.drop_columns(target), table[target].to_numpy())
            auc = roc_auc_score(test[target], model.predict_proba(test[features])[:, 1])
            scores.setdefault(name, []).append(auc)
    for name, aucs in scores.items():
        yield [name, f"{np.mean(aucs):.4f}", f"{np.mean(aucs) - np.mean(scores['original']):+.4f}"]


def scaling(make: Callable[[int, int], pa.Table], rows: int, columns: int) -> Iterator[list]:
    table = make(rows, columns)
    qi = table.column_names[:columns]
    patient = "patient" if "patient" in table.column_names else None
    peer = None
    if rows <= PEER_ROWS:
        frame = table.select(qi).to_pandas()
        peer = run_peer(frame, list(frame.select_dtypes(exclude="number"))).cpu_seconds
    for effort in EFFORTS:
        seconds, gil = _through_python(table, qi, patient, effort)
        cells = [make.__name__.replace("_", " "), rows, columns, effort, f"{gil:.4f}", seconds]
        yield [*cells, peer and peer / seconds, *_through_command(table, qi, patient, effort)]


def _through_python(table: pa.Table, qi: list[str], patient: str | None, effort: str) -> tuple:
    work = partial(mondrian, table, qi, k=K, patient=patient, effort=effort)
    run = measure(lambda: work().figures.gil, repeats=3 if len(table) <= PEER_ROWS else 1)
    return run.cpu_seconds, run.result


def _through_command(table: pa.Table, qi: list[str], patient: str | None, effort: str) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        pq.write_table(table, source)
        options = ["--qi", ",".join(qi), "--k", K, "--effort", effort]
        options += ["--patient", patient] if patient else []
        run = measure_wardflow("anonymize", source, out, *options)
    return run.cpu_seconds, run.peak_megabytes


def public_tables(folder: Path, quick: bool) -> None:
    tables = [load(folder) for load in datasets.FOR_ANONYMIZATION.values()]
    if quick:
        tables = [replace(table, frame=table.frame.head(600)) for table in tables]
    header = ["Table", "Method", "GIL", "CPU s", "Times faster"]
    print_table(f"Public tables, k = {K}", header, chain.from_iterable(map(against_peer, tables)))
    header = ["Trained on", "AUC", "Change"]
    print_table("Diabetes-130, k = 11 patients", header, utility(tables[1], 1 if quick else 5))


def made_up_tables(quick: bool) -> None:
    cases = [(stays, 10**power, 8) for power in range(3, 8)]
    cases += [(stays, rows, columns) for columns in (2, 30) for rows in (10**3, 10**5)]
    cases += [(make, 10**power, 4) for make in (distinct_floats, heavy_ties) for power in (5, 6)]
    header = ["Table", "Rows", "Columns", "Effort", "GIL", "Python CPU s", "Times faster"]
    header += ["Command CPU s", "Command MB"]
    rows = chain.from_iterable(scaling(*case) for case in cases[: 1 if quick else None])
    print_table(f"Made-up tables, k = {K}", header, rows)


def main(argv: list[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["public", "made-up"])
    arguments = options.parse_args(argv)
    mondrian(stays(1000, 2), ["q0", "q1"])  # compiles the kernels
    if arguments.data and arguments.only != "made-up":
        public_tables(arguments.data, arguments.quick)
    if arguments.only != "public":
        made_up_tables(arguments.quick)


if __name__ == "__main__":
    main()

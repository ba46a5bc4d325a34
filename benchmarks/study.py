"""Paper A's full study on 117,181 simulated stays, against a plain scikit-learn loop.

The loop would take days, so it runs on two of the 29 versions, with its SVC on samples of rows,
and its total is extrapolated. A small table and the nightly scores follow and, with --data, a study
of Diabetes-130.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import diabetes130
from benchmarks.measure import Measured, measure, measure_wardflow, parser, print_table
from pipeline.anonymize import mondrian
from pipeline.anonymize.encoder import ReleaseEncoder
from pipeline.demo.timeline import DIED, OUTCOMES, draw_timeline
from pipeline.evaluate import study
from pipeline.evaluate.central import score_dataset
from pipeline.evaluate.classifiers import PAPER_A
from pipeline.evaluate.columns import dense_ids
from pipeline.evaluate.cost import release_cost
from pipeline.evaluate.cross_validation import cross_validate
from pipeline.evaluate.folds import deal_patients
from pipeline.evaluate.study_plan import PAPER_SETS
from pipeline.files import write_table
from pipeline.report.study import conclusions

TARGET, PATIENT = "READMISSION_30_DAYS", "patient"
PLAIN = {
    "Logistic regression": LogisticRegression(solver="liblinear"),
    "Decision tree": DecisionTreeClassifier(random_state=0),
    "Nearest neighbours": KNeighborsClassifier(),
    "Naive Bayes": GaussianNB(),
    "SVC": SVC(gamma="auto", class_weight="balanced"),
}


def readmission_table(rows: int) -> pa.Table:
    """The simulated hospital's stays, in the layout of the `readmission` table."""
    timeline = draw_timeline(max(int(rows * 1.2), rows + 200), np.random.default_rng(0))
    stays = timeline.stays.join(timeline.patients, on="patient")
    stays["days"] = (stays.discharged - stays.admitted).clip(lower=1)
    stays["icu"] = stays.icu_days.clip(lower=0)
    by_patient = stays.groupby("patient")
    frame = pd.DataFrame(
        {
            PATIENT: stays.patient,
            "AGE": ((stays.admitted - stays.born) // 365.25).clip(upper=90).astype(int),
            "SEX": np.where(stays.is_female, "Female", "Male"),
            "CURADM_DAYS": stays.days,
            "OUTCOME": OUTCOMES[stays.outcome],
            "CURRICU_FLAG": (stays.icu_days >= 0).astype(int),
            "PREVADM_NO": by_patient.cumcount(),
            "PREVADM_DAYS": by_patient.days.cumsum() - stays.days,
            "PREVICU_DAYS": by_patient.icu.cumsum() - stays.icu,
            TARGET: (by_patient.admitted.shift(-1) - stays.discharged <= 30).astype(int),
        }
    )
    final = frame[(stays.outcome != DIED) & (stays.discharged < -37)]
    return pa.Table.from_pandas(final[:rows], preserve_index=False)


def two_versions(table: pa.Table) -> dict[str, pa.Table]:
    """The original and a coarse release, both in one shuffled order and with their patients."""
    order = np.random.default_rng(0).permutation(len(table))
    rest = [name for name in table.column_names if name not in [PATIENT, *PAPER_SETS["4"]]]
    release = mondrian(table, PAPER_SETS["4"], k=30, patient=PATIENT, keep=rest)
    released = release.table.take(np.argsort(release.source_rows))
    return {
        "original": table.take(order),
        "set 4, k = 30": released.append_column(PATIENT, table[PATIENT]).take(order),
    }


def both_ways(version: pa.Table, name: str, folds: int) -> tuple[Measured, Measured]:
    """One classifier's mean AUC from the plain loop and from Wardflow, on the same folds."""
    features, labels = version.drop_columns([PATIENT, TARGET]), version[TARGET].to_numpy()
    in_fold = deal_patients(dense_ids(version[PATIENT]), labels, folds, seed=0)
    splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in in_fold.T]
    matrix = ReleaseEncoder().fit_transform(features)
    model = make_pipeline(StandardScaler(), PLAIN[name])
    only = {name: PAPER_A[name]}
    return (
        measure(
            lambda: cross_val_score(model, matrix, labels, cv=splits, scoring="roc_auc").mean()
        ),
        measure(lambda: cross_validate(features, labels, in_fold, only).metrics[name]["auc"]),
    )


def svc_growth(version: pa.Table, rows: int) -> float:
    """The exponent with which an exact fit's time grows, from `rows` to twice as many."""
    matrix = StandardScaler().fit_transform(
        ReleaseEncoder().fit_transform(version.drop_columns([PATIENT, TARGET]))
    )
    labels = version[TARGET].to_numpy()
    small, large = (
        measure(partial(PLAIN["SVC"].fit, matrix[:size], labels[:size])).cpu_seconds
        for size in (rows, 2 * rows)
    )
    return math.log2(large / small)


def against_plain_loop(table: pa.Table, svc_rows: int, folds: int) -> tuple[float, float]:
    """Prints the agreement. Returns the loop's CPU seconds a version: without SVC, and for it."""
    versions = two_versions(table)
    seconds = dict.fromkeys(PLAIN, 0.0)

    def rows() -> Iterator[list[Any]]:
        for title, version in versions.items():
            for name in PLAIN:
                scored = version[:svc_rows] if name == "SVC" else version
                plain, ours = both_ways(scored, name, folds)
                seconds[name] += plain.cpu_seconds / len(versions)
                aucs = [f"{auc:.4f}" for auc in (plain.result, ours.result)]
                gap = f"{ours.result - plain.result:+.4f}"
                yield [title, name, len(scored), *aucs, gap, plain.cpu_seconds, ours.cpu_seconds]

    header = ["Version", "Classifier", "Rows", "Plain AUC", "AUC", "Gap", "Plain CPU s", "CPU s"]
    print_table("The same folds, both ways", header, rows())
    growth = svc_growth(versions["original"], svc_rows)
    print(f"\nAn exact SVC fit grows as rows to the power {growth:.2f}.")
    svc = seconds.pop("SVC") * (len(table) / svc_rows) ** min(growth, 2)
    return sum(seconds.values()), svc


def study_small_file(*flags: str) -> None:
    """The whole command, where start-up and the overhead of each fit count most."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(readmission_table(1_000), source := Path(folder, "stays.csv"))
        report = Path(folder, "study.html")
        found = measure_wardflow(
            "study", source, "--target", TARGET, "--patient", PATIENT, "--report", report, *flags
        )
    row = [found.cpu_seconds, found.peak_megabytes]
    print_table("The command on 1,000 rows", ["CPU s", "Peak MB"], [row])


def nightly_scores(sizes: Sequence[int]) -> Iterator[list[Any]]:
    for rows in sizes:
        table = readmission_table(rows)
        features = table.drop_columns([PATIENT, TARGET]).column_names
        release = mondrian(table, features, patient=PATIENT, target=TARGET, effort="fast")
        link = {"patients": table[PATIENT], "source_rows": release.source_rows}
        cost = measure(partial(release_cost, table, release.table, TARGET, **link))
        central = measure(partial(score_dataset, release.table, TARGET, groups=release.groups))
        yield [len(table), cost.cpu_seconds, central.cpu_seconds]


def study_diabetes(folder: Path, settings: dict[str, Any]) -> None:
    data = diabetes130(folder)
    sets = [["age", "gender"], ["age", "gender", "race", "time_in_hospital"], data.features]
    frame = data.frame[[*data.features, data.target, data.patient]]
    plan: dict[str, Any] = {"qi_sets": sets, "ks": [5, 11, 30]} | settings
    found = measure(
        lambda: study(
            frame, data.target, patients=data.patient, categorical=data.categorical, **plan
        )
    )
    print(
        f"\n## Diabetes-130\n\n{len(found.result.options)} versions, {found.cpu_seconds:.0f} CPU s."
    )
    print(*conclusions(found.result))


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["simulated", "small", "nightly", "diabetes130"])
    arguments = options.parse_args(argv)
    rows, svc_rows, folds = (600, 300, 2) if arguments.quick else (117_181, 10_000, 10)
    small: dict[str, Any] = {"ks": [30], "folds": 2, "max_rows": 2_000, "synthesis": False}
    settings = small if arguments.quick else {}
    if arguments.only in (None, "simulated"):
        table = readmission_table(rows)
        others, svc = against_plain_loop(table, svc_rows, folds)
        five: dict[str, Any] = {"classifiers": list(PLAIN), "synthesis": False} | settings
        ours = measure(lambda: study(table, TARGET, patients=PATIENT, **five))
        versions, spent = len(ours.result.options), ours.cpu_seconds
        totals = {
            "Wardflow, with anonymizing, risk and loss": spent,
            "Plain loop without SVC, extrapolated": versions * others,
            "Plain loop, extrapolated": versions * (others + svc),
        }
        print_table(
            f"{versions} versions, 5 classifiers, {folds} folds, {len(table):,} rows",
            ["Study", "CPU s", "Against Wardflow"],
            ([name, total, total / spent] for name, total in totals.items()),
        )
    if arguments.only in (None, "small"):
        study_small_file(*["--k=30", "--folds=2", "--no-synthesis"] * arguments.quick)
    if arguments.only in (None, "nightly"):
        header = ["Rows", "A release's cost, CPU s", "Central scores, CPU s"]
        sizes = [rows] if arguments.quick else [300, rows, 1_000_000]
        print_table("Scoring in the nightly run", header, nightly_scores(sizes))
    if arguments.data and arguments.only in (None, "diabetes130"):
        study_diabetes(arguments.data, settings)


if __name__ == "__main__":
    main()

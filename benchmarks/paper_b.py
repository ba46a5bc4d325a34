"""Paper B's fidelity, utility, privacy and augmentation tables, with all four generators.

Each generator is fitted once on 70% of a table. Five samples of that size are judged on the 15%
test rows, each with two classifier seeds, so ten seeds in all.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.measure import parser, print_table
from pipeline.anonymize.values import as_arrow
from pipeline.evaluate import compare
from pipeline.evaluate.augmentation import SHARES
from pipeline.evaluate.comparison_result import Comparison
from pipeline.evaluate.utility import utility
from pipeline.synthesize import SynthesisPolicy, fit_generator
from pipeline.synthesize.policy import ModelName

REAL = "Real"
GENERATORS: dict[str, ModelName] = {
    "TabDDPM": "tabddpm",
    "medGAN": "medgan",
    "VAE": "vae",
    "corGAN": "corgan",
}
PUBLISHED_AUROC = {
    "Pima": {REAL: 0.79, "TabDDPM": 0.79, "medGAN": 0.72, "VAE": 0.57, "corGAN": 0.51},
    "ILPD": {REAL: 0.73, "TabDDPM": 0.73, "medGAN": 0.57, "VAE": 0.49, "corGAN": 0.44},
    "Stroke": {REAL: 0.81, "TabDDPM": 0.78, "medGAN": 0.68, "VAE": 0.46, "corGAN": 0.46},
}
PUBLISHED_MMD = {"Pima": 0.001, "ILPD": 0.001, "Stroke": 0.0007}  # TabDDPM's
FIDELITY = {
    "Probability RMSE": "fidelity.probability_rmse",
    "Prediction RMSE": "fidelity.prediction_rmse",
    "MMD": "fidelity.mmd",
    "Shape": "fidelity.shape",
    "Trend": "fidelity.trend",
    "Detection": "fidelity.detection_auc",
}
UTILITY = {name: f"utility.mean.{name.lower()}" for name in ("Accuracy", "F1", "AUPRC", "AUROC")}
PRIVACY = {
    "DCR": "closeness.dcr",
    "MIR": "membership.mir",
    "MIR by chance": "membership.mir_by_chance",
    "Membership AUC": "membership.auc.value",
}

Runs = dict[str, list[Comparison]]


def run(data: datasets.Dataset, names: Sequence[str], samples: int, split: int) -> list[Comparison]:
    """A comparison for each sample. The first also has the augmentation experiment."""
    train, _, test = map(as_arrow, datasets.split(data, split))
    policy = SynthesisPolicy(all_columns=True, target=data.target)
    generators = {
        name: fit_generator(train, policy, seed=split, model=GENERATORS[name]).generator
        for name in names
    }
    return [
        compare(
            train,
            {name: generator.sample(len(train), sample) for name, generator in generators.items()},
            test,
            target=data.target,
            seeds=[2 * sample, 2 * sample + 1],
            augmentation=sample == 0,
        )
        for sample in range(samples)
    ]


def means(runs: Runs, paths: dict[str, str]) -> Iterator[list[Any]]:
    for table, comparisons in runs.items():
        subjects = {REAL: [comparison.reference for comparison in comparisons]}
        for each in zip(*(comparison.tables for comparison in comparisons), strict=True):
            subjects[each[0].name] = list(each)
        for name, found in subjects.items():
            yield [table, name, *(_mean(found, path) for path in paths.values())]


def _mean(subjects: list[Any], path: str) -> str:
    try:
        return f"{np.mean([float(attrgetter(path)(subject)) for subject in subjects]):z.3f}"
    except (AttributeError, TypeError):  # real rows have no such figure
        return ""


def beside_published(runs: Runs) -> Iterator[list[Any]]:
    for table, name, *figures in means(runs, UTILITY):
        published = PUBLISHED_AUROC[table][name]
        yield [table, name, *figures, f"{published:.2f}", f"{float(figures[-1]) - published:+z.2f}"]


def mmd_beside_published(runs: Runs) -> Iterator[list[Any]]:
    for table, comparisons in runs.items():
        found = np.mean([comparison.tables[0].fidelity.mmd for comparison in comparisons])
        published = PUBLISHED_MMD[table]
        yield [table, f"{found:z.4f}", f"{published:g}", f"{found - published:+z.4f}"]


def real_over_splits(tables: list[datasets.Dataset], splits: int) -> Iterator[list[Any]]:
    """How much of a difference from the paper is the luck of one split."""
    for data in tables:
        parts = (datasets.split(data, seed) for seed in range(splits))
        found = [utility(train, test, data.target).mean.auroc for train, _, test in parts]
        figures = (f"{figure:.2f}" for figure in (np.mean(found), min(found), max(found)))
        yield [data.name, *figures, f"{PUBLISHED_AUROC[data.name][REAL]:.2f}"]


def augmented(runs: Runs) -> Iterator[list[Any]]:
    for table, comparisons in runs.items():
        for found in comparisons[0].tables:
            f1 = [f"{step.mean.f1:.3f}" for step in found.augmentation]
            yield [table, found.name, *(f1 or ["one class", *[""] * len(SHARES)])]


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--split", type=int, default=0, help="the seed of the 70/15/15 split")
    arguments = options.parse_args(argv)
    if arguments.data is None:
        options.error("--data is needed")
    loaders, names, samples = [datasets.pima, datasets.ilpd, datasets.stroke], list(GENERATORS), 5
    if arguments.quick:
        loaders, names, samples = loaders[:1], names[:1], 1
    tables = [load(arguments.data) for load in loaders]
    runs = {table.name: run(table, names, samples, arguments.split) for table in tables}
    first = ["Table", "Rows from"]
    print_table("Utility", [*first, *UTILITY, "Published", "Difference"], beside_published(runs))
    header = ["Table", "Mean", "Lowest", "Highest", "Published"]
    print_table("AUROC of real rows, by split", header, real_over_splits(tables, 2 * samples))
    print_table("Fidelity", [*first, *FIDELITY], means(runs, FIDELITY))
    print_table(
        "TabDDPM's MMD", ["Table", "MMD", "Published", "Difference"], mmd_beside_published(runs)
    )
    print_table("Privacy", [*first, *PRIVACY], means(runs, PRIVACY))
    shares = [f"{share:.0%}" for share in (0, *SHARES)]
    print_table("Mean F1 as balanced synthetic rows are added", [*first, *shares], augmented(runs))


if __name__ == "__main__":
    main()

"""Synthesis of wide, sparse tables of diagnosis codes: one simulated, one real."""

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import datasets
from benchmarks.measure import measure, parser, print_table
from pipeline.synthesize import SynthesisPolicy, fit_generator, run_gate

POLICY = SynthesisPolicy(all_columns=True)


def simulated_codes(patients, codes, seed=0):
    """A table and its true correlations. Codes belong to diseases, which raise their chance.

    Prevalence has a long tail, from about 30% to under k patients. Diseases are independent, and
    codes are independent given the diseases, so the correlations follow in closed form.
    """
    random = np.random.default_rng(seed)
    diseases = max(codes // 18, 4)
    disease_chance = 0.35 / np.arange(1, diseases + 1) ** 0.85
    strength = np.exp(random.uniform(np.log(0.01), np.log(0.9), codes))
    background = strength * 0.002
    boosts = np.zeros((diseases, codes))
    for share in (0.1, 1):  # Each code has a lesser cause and a main one.
        boosts[random.integers(diseases, size=codes), np.arange(codes)] = share * strength
    has_disease = random.random((patients, diseases)) < disease_chance
    absent = (1 - background) * np.exp(has_disease @ np.log1p(-boosts))
    flags = (random.random((patients, codes)) > absent).astype(np.int8)
    table = pa.table({f"code_{code}": flags[:, code] for code in range(codes)})
    return table, _true_correlations(background, boosts, disease_chance)


def _true_correlations(background, boosts, disease_chance):
    absent, both_absent = 1 - background, np.outer(1 - background, 1 - background)
    for chance, boost in zip(disease_chance, boosts, strict=True):
        absent = absent * (1 - chance * boost)
        both_absent *= 1 - chance + chance * np.outer(1 - boost, 1 - boost)
    spread = np.sqrt(absent * (1 - absent))
    return (both_absent - np.outer(absent, absent)) / np.outer(spread, spread)


def diabetes_codes(folder):
    """One row per patient and one flag per ICD-9 category in any of the three diagnosis columns."""
    stays = datasets.diabetes130(folder).frame
    listed = stays.melt("patient_nbr", ["diag_1", "diag_2", "diag_3"]).query("value != '?'")
    patients, categories = listed["patient_nbr"], listed["value"].str.split(".").str[0]
    (rows, _), (columns, names) = pd.factorize(patients), pd.factorize(categories, sort=True)
    flags = np.zeros((len(names), rows.max() + 1), dtype=np.int8)
    flags[columns, rows] = 1
    return pa.table(dict(zip(names, flags, strict=True)))


def as_matrix(table):
    return np.column_stack([column.to_numpy() for column in table.columns]).astype(np.float32)


def correlations(flags):
    centred = flags - flags.mean(axis=0)
    spread = np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return centred.T @ centred / np.outer(spread, spread)


def agreement(first, second, codes):
    """Pearson's r between two correlation matrices, over the pairs of the chosen codes."""
    pairs = np.triu(np.outer(codes, codes), 1)
    return float(np.corrcoef(first[pairs], second[pairs])[0, 1])


def score(table, truth=None):
    fit = measure(lambda: fit_generator(table, POLICY, seed=0))
    sampling = measure(lambda: fit.result.generator.sample(len(table), seed=0))
    gate = measure(lambda: run_gate(fit.result, table, sampling.result))
    real, synthetic = as_matrix(table), as_matrix(sampling.result)
    held, emitted = real.sum(axis=0), synthetic.sum(axis=0)
    common = held >= POLICY.k
    # In standard errors of a binomial count, of which an exact copy of the prevalences gives 1.
    errors = (emitted - held)[common] / np.sqrt(held * (1 - held / len(table)))[common]
    figures = {
        "Patients by codes": f"{len(table):,} x {table.num_columns:,}",
        "Fit, CPU s": fit.cpu_seconds,
        "Sample, CPU s": sampling.cpu_seconds,
        "Gate, CPU s": gate.cpu_seconds,
        "Gate passed": str(gate.result.passed),
        "Membership AUC by loss": gate.result["membership_by_loss"].value,
        "Codes of k patients emitted": f"{np.count_nonzero(emitted[common])} of {common.sum()}",
        "Rarer codes emitted": f"{np.count_nonzero(emitted[~common])} of {(~common).sum()}",
        "Prevalence RMSE": float(np.sqrt(np.mean((emitted - held)[common] ** 2)) / len(table)),
        "Prevalence RMSE in standard errors": float(np.sqrt(np.mean(errors**2))),
    }
    return figures | _agreements(real, synthetic, truth, held)


def _agreements(real, synthetic, truth, held):
    halves = correlations(real[::2]), correlations(real[1::2])
    real, synthetic = correlations(real), correlations(synthetic)
    pairs = {"synthetic with real": (synthetic, real), "one real half with the other": halves}
    if truth is not None:
        pairs |= {"synthetic with true": (synthetic, truth), "real with true": (real, truth)}
    groups = {
        "codes of k patients": held >= POLICY.k,
        "200 commonest": held >= np.sort(held)[-200:][0],
    }
    return {
        f"Correlation agreement, {pair}, {group}": agreement(*matrices, codes)
        for group, codes in groups.items()
        for pair, matrices in pairs.items()
    }


def main(argv=None):
    options = parser(__doc__).parse_args(argv)
    size = (1500, 40) if options.quick else (46_000, 1071)
    print_table("Simulated codes", ["Figure", "Value"], score(*simulated_codes(*size)).items())
    if options.data and not options.quick:
        figures = score(diabetes_codes(options.data))
        print_table("Diabetes-130's codes", ["Figure", "Value"], figures.items())


if __name__ == "__main__":
    main()

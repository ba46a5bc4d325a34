"""The privacy gate's power on Stroke: what it catches, and how often it cries wolf."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks import datasets
from benchmarks.measure import parser, print_table
from pipeline.compute.seeding import seeded
from pipeline.synthesize import Role, SynthesisPolicy, fit_generator, run_gate
from pipeline.synthesize.models.recipe import Recipe
from pipeline.synthesize.models.tabddpm import TabDDPM

COPIED_SHARE = 0.05
NOISES = (0, 0.01, 0.05, 0.1)


def without_rare_values(rows, fitted):
    """Top-code and drop as a generator would, so that only the statistical checks can object."""
    codec = fitted.generator.codec
    for name, column in codec.columns.items():
        listed = rows[name].isin(column.values.to_pylist())
        if column.histogram:
            rows = rows.assign(
                **{name: rows[name].where(listed, rows[name].clip(*column.histogram.limits))}
            )
        else:
            rows = rows[listed]
    return rows


def with_near_copies(sample, train, fitted, share, noise, seed):
    """Swap in training rows whose numbers are moved by `noise` standard deviations."""
    random = np.random.default_rng(seed)
    copies = train[fitted.roles == Role.TRAIN].sample(frac=share, random_state=seed)
    for name in fitted.generator.codec.numeric:
        copies[name] = copies[name] + random.normal(0, noise * train[name].std(), len(copies))
    copies = without_rare_values(copies, fitted)
    return pd.concat([sample[len(copies) :], copies], ignore_index=True)


def overtrained(fitted, table, steps, width=256):
    """The same fit with no weight decay, and its own training rows as the holdout that stops it."""
    generator = fitted.generator
    layout = generator.model.layout
    train = generator.codec.encode(table)[fitted.roles == Role.TRAIN]
    recipe = replace(Recipe.for_table(layout), width=width, training_steps=steps, weight_decay=0)
    with seeded(0):
        model = TabDDPM(layout, recipe).to(generator.model.device)
        model.fit(train, train)
    return replace(fitted, generator=replace(generator, model=model))


def gates_of_split(dataset, seed):
    train, *unseen = datasets.split(dataset, seed)
    table = pa.Table.from_pandas(train)
    fitted = fit_generator(
        table, SynthesisPolicy(all_columns=True, target=dataset.target), seed=seed
    )
    honest = fitted.generator.sample(len(train), seed).to_pandas()
    samples = {
        "Wardflow's generator": honest,
        "Fresh real rows": without_rare_values(pd.concat(unseen, ignore_index=True), fitted),
    }
    for noise in NOISES:
        name = f"{COPIED_SHARE:.0%} of training rows copied, noise {noise} SD"
        samples[name] = with_near_copies(honest, train, fitted, COPIED_SHARE, noise, seed)
    for name, sample in samples.items():
        yield name, run_gate(fitted, table, pa.Table.from_pandas(sample, table.schema))


def gate_of_overtrained(dataset, steps):
    table = pa.Table.from_pandas(datasets.split(dataset)[0])
    fitted = fit_generator(table, SynthesisPolicy(all_columns=True, target=dataset.target), seed=0)
    fitted = overtrained(fitted, table, steps)
    return run_gate(fitted, table, fitted.generator.sample(len(table), seed=0))


def main(argv=None):
    arguments = parser(__doc__)
    options = arguments.parse_args(argv)
    if options.data is None:
        arguments.error("--data is needed")
    dataset = (datasets.pima if options.quick else datasets.stroke)(options.data)
    steps = 500 if options.quick else 5000
    gates = defaultdict(list)
    for seed in range(1 if options.quick else 20):
        for name, gate in gates_of_split(dataset, seed):
            gates[name].append(gate)
    rows = []
    for name, results in gates.items():
        failures = Counter(c.name for gate in results for c in gate.checks if not c.passed)
        failed = sum(not gate.passed for gate in results)
        checks = ", ".join(f"{check} {count}" for check, count in failures.most_common())
        rows.append([name, f"{failed} of {len(results)}", checks])
    print_table(f"The gate on {dataset.name}", ["Sample", "Failed", "By check"], rows)
    checks = gate_of_overtrained(datasets.pima(options.data), steps).checks
    print_table(
        f"The gate on Pima, overtrained for {steps:,} steps",
        ["Check", "Value", "Limit"],
        ([check.name, check.value, check.limit] for check in checks),
    )


if __name__ == "__main__":
    main()

"""Synthesis beside mostlyai-engine on Adult and Stroke, and its utility on small tables."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from benchmarks.measure import measure, measure_command, parser, print_table
from pipeline.evaluate.fidelity import detection_auc, shape_error, trend_error
from pipeline.evaluate.privacy import membership
from pipeline.evaluate.space import Space
from pipeline.evaluate.utility import tstr, utility
from pipeline.synthesize import Role, SynthesisPolicy, fit_generator, run_gate

PEER_SCRIPT = Path(__file__).with_name("synthesize_peer.py")
SPLITS = {"adult": 3, "stroke": 20}
UTILITY_TABLES, UTILITY_SPLITS = ("pima", "ilpd", "stroke"), 5


def run_wardflow(train, target, seed):
    table = pa.Table.from_pandas(train)
    policy = SynthesisPolicy(all_columns=True, target=target)
    fit = measure(lambda: fit_generator(table, policy, seed=seed))
    sampling = measure(lambda: fit.result.generator.sample(len(train), seed))
    gate = measure(lambda: run_gate(fit.result, table, sampling.result))
    figures = {
        "Fit CPU s": fit.cpu_seconds,
        "Rows per CPU s": len(train) / sampling.cpu_seconds,
        "Gate CPU s": gate.cpu_seconds,
        "Gate passed, share": float(gate.result.passed),
    }
    return sampling.result.to_pandas(), figures, fit.result, gate.result


def run_peer(python, trains):
    """One process for all splits, because the peer takes seconds to import."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(n, f"{folder}/in{n}", f"{folder}/out{n}") for n in range(len(trains))]
        for train, (_, source, _) in zip(trains, jobs, strict=True):
            train.to_parquet(source)
        # -P, or the datasets.py beside the script would hide the peer's `datasets` package.
        command = [python, "-P", PEER_SCRIPT, *(part for job in jobs for part in job)]
        lines = measure_command(command).result.splitlines()
        for line, (_, _, out) in zip(lines, jobs, strict=True):
            seconds, sample = json.loads(line), pd.read_parquet(out)
            speed = len(sample) / seconds["sample_seconds"]
            yield sample, {"Fit CPU s": seconds["fit_seconds"], "Rows per CPU s": speed}


def quality(sample, split, target):
    train, valid, test = split
    return {
        "Shape": shape_error(train, sample),
        "Trend": trend_error(train, sample),
        "Detect": detection_auc(pd.concat([valid, test]), sample),
        "TSTR": tstr(sample, test, target),
    }


def scored(results, splits, target):
    return pd.DataFrame(
        figures | quality(sample, split, target)
        for (sample, figures), split in zip(results, splits, strict=True)
    )


def compare(dataset, split_count, peer, peer_splits):
    splits, target = [datasets.split(dataset, seed) for seed in range(split_count)], dataset.target
    trains = [train for train, _, _ in splits]
    own = scored((run_wardflow(t, target, n)[:2] for n, t in enumerate(trains)), splits, target)
    means = {
        "Wardflow": own.mean(),
        "Real rows": _mean({"TSTR": tstr(train, test, target)} for train, _, test in splits),
    }
    if peer:
        rival = scored(run_peer(peer, trains[:peer_splits]), splits[:peer_splits], target)
        means[f"mostlyai-engine, first {len(rival)}"] = rival.mean()
        ratios = own[: len(rival)].mean() / rival.mean()
        means["Wardflow / peer on those"] = ratios[
            ["Fit CPU s", "Rows per CPU s", "Shape", "Trend"]
        ]
    header = list(means["Wardflow"].index)
    print_table(
        f"{dataset.name}, mean of {split_count} splits",
        ["Generator", *header],
        ([name, *(figures.get(column) for column in header)] for name, figures in means.items()),
    )


def membership_aucs(fitted, train, unseen, sample):
    """By distance and by loss, against rows that neither the generator nor its gate has seen."""
    members = train[fitted.roles == Role.TRAIN]
    members, unseen, sample = (
        pa.Table.from_pandas(rows, preserve_index=False) for rows in (members, unseen, sample)
    )
    model, codec = fitted.generator.model, fitted.generator.codec
    losses = [model.losses(codec.encode(rows), repeats=100) for rows in (members, unseen)]
    is_unseen = np.repeat([0, 1], [len(members), len(unseen)])
    by_distance = membership(Space(members), members, unseen, sample, seed=0).auc.value
    return by_distance, roc_auc_score(is_unseen, np.concatenate(losses))


def utility_row(dataset, split_count):
    runs, attacks, gate_attacks = [], [], []
    for seed in range(split_count):
        train, valid, test = datasets.split(dataset, seed)
        sample, figures, fitted, gate = run_wardflow(train, dataset.target, seed)
        real, synthetic = (utility(t, test, dataset.target).mean.auroc for t in (train, sample))
        runs.append([real, synthetic, real - synthetic, figures["Gate passed, share"]])
        attacks.append(membership_aucs(fitted, train, pd.concat([valid, test]), sample))
        gate_attacks += [gate[f"membership_by_{clue}"].value for clue in ("distance", "loss")]
    return [dataset.name, *_mean(runs), *_mean(attacks), np.max(attacks), max(gate_attacks)]


def _mean(runs):
    return pd.DataFrame(list(runs)).mean()


def main(argv=None):
    arguments = parser(__doc__)
    arguments.add_argument("--peer", help="the Python of an environment with mostlyai-engine")
    arguments.add_argument("--only", choices=[*SPLITS, "utility"], help="one of the tables")
    arguments.add_argument("--splits", type=int, help="in place of each table's own number")
    arguments.add_argument("--peer-splits", type=int, help="give the slow peer only the first N")
    options = arguments.parse_args(argv)
    if options.data is None:
        arguments.error("--data is needed")
    splits = 1 if options.quick else options.splits
    for name in ["pima"] if options.quick else SPLITS:
        if options.only in (None, name):
            dataset = datasets.FOR_SYNTHESIS[name](options.data)
            compare(dataset, splits or SPLITS[name], options.peer, options.peer_splits)
    if options.only in (None, "utility"):
        header = ["Table", "Real", "Synthetic", "Difference", "Gate passed, share"]
        print_table(
            "Mean AUROC of seven classifiers",
            [*header, "Membership by distance", "By loss", "Highest", "Highest in the gate"],
            (
                utility_row(datasets.FOR_SYNTHESIS[name](options.data), splits or UTILITY_SPLITS)
                for name in UTILITY_TABLES[: 1 if options.quick else None]
            ),
        )


if __name__ == "__main__":
    main()

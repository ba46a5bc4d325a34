"""Random tables under random policies, judged by the oracle and by the pipeline's own audit."""

import datetime
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from pipeline.anonymize import (
    MondrianPolicy,
    PolicyUnmetError,
    apply_policy,
    audit,
    measure_yardsticks,
    partition,
)
from tests.anonymize import oracle

WARDS = {f"ward {n}": (f"floor {n // 3}", f"wing {n // 6}") for n in range(12)}
STAGES = ["none", "mild", "moderate", "severe"]
SEEDS = range(150)


@pytest.fixture(scope="module")
def wards(tmp_path_factory):
    path = tmp_path_factory.mktemp("hierarchy") / "wards.csv"
    path.write_text("".join(f"{w};{floor};{wing};*\n" for w, (floor, wing) in WARDS.items()))
    return path


def random_table(random, rows):
    def some(options):
        return [options[index] for index in (random.zipf(1.4, rows) - 1) % len(options)]

    def with_gaps(values):
        return pa.array(values, mask=random.random(rows) < random.choice([0, 0, 0.02, 0.5]))

    first_day = datetime.date(1969, 6, 1)
    columns = {
        "count": random.geometric(0.3, rows),
        "lab": random.standard_cauchy(rows) * 10.0 ** random.integers(-8, 8),
        "day": [first_day + datetime.timedelta(int(n)) for n in random.integers(0, 900, rows)],
        "flag": random.random(rows) < 0.2,
        "town": some([f"town {n}" for n in range(random.choice([3, 40, 3000]))]),
        "stage": some(STAGES),
        "ward": some(list(WARDS)),
        "code": some(["I21", "I21.4", "I21.9", "I25", "E11.9", "E11", "E10.1", "J18"]),
        "twin": random.integers(0, 3, rows),
        "finding": random.choice(["a", "b", "c", "d", "e"], rows).tolist(),
        "score": random.integers(0, random.choice([4, 200]), rows),
        "grade": random.choice(STAGES, rows).tolist(),
    }
    return pa.table({name: with_gaps(values) for name, values in columns.items()})


def random_case(seed, wards):
    random = np.random.default_rng(seed)
    rows = int(random.choice([12, 60, 300, 1400], p=[0.1, 0.3, 0.5, 0.1]))
    table = random_table(random, rows)
    qi = random.choice(table.column_names[:9], random.integers(1, 10), replace=False).tolist()
    sensitive = [name for name in ("finding", "score") if random.random() < 0.5]
    sensitive += ["grade"] * (random.random() < 0.3)
    l = random.choice([None, 2, 3]) if sensitive else None
    policy = MondrianPolicy(
        quasi_identifiers=qi,
        sensitive=sensitive,
        plain=[name for name in ["finding"] if name not in sensitive],
        k=int(random.choice([2, 3, 5, 11])),
        l=l,
        diversity=str(random.choice(["distinct", "entropy"])) if l else "distinct",
        t=random.choice([None, 0.15, 0.4]) if sensitive else None,
        ordered={name: STAGES for name in ("stage", "grade") if name in [*qi, *sensitive]},
        hierarchies={"ward": wards} if "ward" in qi else {},
        prefixes=["code"] if "code" in qi else [],
        target=random.choice([None, "finding", *sensitive]),
        weights={qi[0]: float(random.choice([0.1, 20]))} if seed % 2 else {},
        effort=str(random.choice(["fast", "best", "median"])),
    )
    patients = [
        np.arange(rows),
        random.integers(0, rows // 3, rows),
        random.zipf(1.3, rows),
    ][seed % 3]
    return table, policy, patients * -7919


def sensitive_values(table, policy):
    return {name: table[name].to_pylist() for name in policy.sensitive}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_model_holds_and_every_value_is_covered(seed, wards, monkeypatch):
    monkeypatch.setattr(partition, "BLOCK_POINTS", 200)
    monkeypatch.setattr(partition, "MAX_ROUNDS", 3)
    table, policy, patients = random_case(seed, wards)
    if oracle.broken_models(range(len(table)), patients, sensitive_values(table, policy), policy):
        with pytest.raises(PolicyUnmetError):
            apply_policy(table, policy, patients=patients)
        return

    result = apply_policy(table, policy, patients=patients, seed=seed)

    assert sorted(result.source_rows) == list(range(len(table)))
    people, columns = patients[result.source_rows], sensitive_values(result.table, policy)
    classes = oracle.classes_of(result.table, policy)
    assert classes == oracle.grouped(result.classes)
    for rows in [*classes, *oracle.grouped(result.groups)]:
        assert not oracle.broken_models(rows, people, columns, policy)
    members = set(zip(result.classes, people, strict=True))
    assert len(set(zip(result.classes, people, result.groups, strict=True))) == len(members)
    assert_covered(table.take(result.source_rows), result.table, policy)
    assert_no_extreme_shows(table, result.table, patients, policy)

    for groups in (None, result.groups):
        found = audit.violations(
            result.table, policy, patients=people, yardsticks=result.yardsticks, groups=groups
        )
        assert set(found.values()) == {0}
    assert audit.uncovered(table, result.table, result.source_rows, policy) == 0


def assert_covered(original, released, policy):
    for before, after in zip(original.to_pylist(), released.to_pylist(), strict=True):
        for name in policy.quasi_identifiers:
            assert oracle.covers(after, name, before[name], WARDS)
        for name in [*policy.sensitive, *policy.plain]:
            assert after[name] == before[name]


def assert_no_extreme_shows(original, released, patients, policy):
    for name in {"count", "lab", "day"} & set(policy.quasi_identifiers):
        values = original[name].to_pylist()
        for side in ("min", "max"):
            bounds = sorted(filter(oracle.is_closed, released[f"{name}_{side}"].to_pylist()))
            for bound in bounds[:1] + bounds[-1:]:
                assert min(oracle.patients_at_or_beyond(bound, values, patients)) >= policy.k


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_the_audit_counts_the_same_broken_groups_as_the_oracle(seed, wards):
    table, policy, patients = random_case(seed, wards)
    table = table.set_column(0, "count", pa.array([1] * len(table)))
    policy = MondrianPolicy(
        **policy.model_dump(include={"sensitive", "k", "l", "diversity", "t"}),
        quasi_identifiers=["count"],
        categorical=["count"],
        ordered={"grade": STAGES} if "grade" in policy.sensitive else {},
    )
    released = table.select(policy.columns).set_column(0, "count", pa.array([["1"]] * len(table)))
    groups = np.random.default_rng(seed).integers(0, len(table) // 8, len(table))
    columns = sensitive_values(table, policy)
    expected = Counter(
        model
        for rows in oracle.grouped(groups)
        for model in oracle.broken_models(rows, patients, columns, policy)
    )

    yardsticks = measure_yardsticks(table, policy, patients)
    found = audit.violations(
        released, policy, patients=patients, yardsticks=yardsticks, groups=groups
    )

    assert +Counter(found) == expected


@pytest.mark.parametrize("seed", range(1, 30, 3))
def test_the_release_is_the_same_for_any_order_of_the_source_and_any_seed(seed):
    random = np.random.default_rng(seed)
    table, patients = random_table(random, 500), random.integers(0, 300, 500)
    policy = MondrianPolicy(quasi_identifiers=["count", "flag", "town"], plain=["finding"], k=3)
    policy = policy.model_copy(update={"target": "finding"})
    order = random.permutation(500)

    one = apply_policy(table, policy, patients=patients, seed=1)
    other = apply_policy(table.take(order), policy, patients=-patients[order], seed=2)

    assert one.table.equals(other.table)
    assert np.array_equal(one.groups, other.groups)


def test_the_release_is_the_same_for_any_number_of_threads(monkeypatch):
    table = random_table(np.random.default_rng(0), 3000)
    policy = MondrianPolicy(quasi_identifiers=["lab", "day", "town"], k=5)
    monkeypatch.setattr(partition, "BLOCK_POINTS", 300)
    several = apply_policy(table, policy)
    monkeypatch.setattr(partition, "MAX_THREADS", 1)

    assert apply_policy(table, policy).table.equals(several.table)

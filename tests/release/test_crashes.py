"""SIGKILL, a warehouse that stops, and runs that overlap."""

import pytest

from pipeline.errors import TransientError
from pipeline.postgres.cluster import Cluster
from pipeline.release.runs import RunOptions
from pipeline.steps import synchronize
from pipeline.steps.load import load
from pipeline.steps.prepare import prepare
from pipeline.steps.protect import protect
from pipeline.steps.validate import validate
from tests.release.driver import kill_at, run_together
from tests.release.ward import Ward, tags_of

BEFORE_THE_WAREHOUSE_COMMITS = [
    "after pipeline.steps.prepare:take_snapshot",
    "after pipeline.release.pool:track_arrivals",  # inside a transaction of the ledger
    "before pipeline.steps.nightly:protect",
    "after pipeline.anonymize:apply_policy",
    "before pipeline.steps.nightly:validate",
    "after pipeline.release.members:add",  # while the release is being entered
    "before pipeline.steps.nightly:load",
    "before pipeline.steps.synchronize:publish",  # the ledger has committed "loading"
    "after pipeline.steps.synchronize:publish",
]
BETWEEN_THE_COMMITS = (
    "after pipeline.steps.synchronize:publish, then before pipeline.steps.synchronize:_record_loads"
)
AFTER_BOTH_COMMITS = "before pipeline.steps.load:rewrite_report"


@pytest.fixture(scope="module")
def survivor(tmp_path_factory, new_database):
    """One site lives through every crash."""
    ward = Ward(tmp_path_factory.mktemp("home"), new_database(), new_database())
    ward.release()
    return ward


def flush(ward):
    ward.write()
    return "run", "--flush", "--no-evaluate", "--as-of", ward.night, "--home", ward.home


def leftovers(ward):
    return list((ward.home / "work").iterdir())


@pytest.mark.parametrize(
    "point", [*BEFORE_THE_WAREHOUSE_COMMITS, BETWEEN_THE_COMMITS, AFTER_BOTH_COMMITS]
)
def test_a_killed_run_leaves_a_whole_state_and_the_next_finishes(survivor, point):
    old = survivor.tags()
    new = sorted(old + tags_of(survivor.discharge(12)))

    kill_at(point, *flush(survivor))
    assert survivor.tags() == (old if point in BEFORE_THE_WAREHOUSE_COMMITS else new)

    survivor.run(flush=True)
    assert survivor.tags() == new
    assert set(survivor.states()) == {"loaded"}
    assert not leftovers(survivor)


def test_an_erasure_killed_before_the_warehouse_hears_is_applied_by_the_next_run(ward, tmp_path):
    group, old = ward.groups()[0], ward.tags()
    (tmp_path / "list.txt").write_text(group[0].patient)

    point = "before pipeline.steps.erase:apply_withdrawals"
    kill_at(point, "erase", tmp_path / "list.txt", "--yes", "--home", ward.home)
    assert ward.tags() == old

    ward.run()
    assert ward.tags() == sorted(set(old) - set(tags_of(group)))


def test_a_patient_erased_while_a_load_is_half_done_never_appears(ward):
    old, batch = ward.tags(), ward.discharge(30)
    kill_at("after pipeline.steps.synchronize:publish", *flush(ward))

    [cost] = ward.erase(batch[0].patient).datasets
    ward.run()

    assert batch[0].tag not in ward.tags()
    assert len(ward.tags()) == len(old) + 30 - cost.rows_withdrawn


def test_a_rebuild_killed_between_the_commits_doubles_nothing(ward):
    everything = sorted(ward.tags() + tags_of(ward.discharge(3)))
    ward.run(rebuild=True)

    kill_at(BETWEEN_THE_COMMITS, "approve", "--no-evaluate", "--home", ward.home)
    assert ward.tags() == everything

    ward.run()
    assert (ward.tags(), ward.states()) == (everything, ["replaced", "loaded"])


def test_a_warehouse_that_stops_mid_load_keeps_a_whole_state(tmp_path, new_database, monkeypatch):
    with Cluster(tmp_path / "central").running() as central:
        ward = Ward(tmp_path / "home", new_database(), central.ensure_database("warehouse"))
        ward.release()
        old = ward.tags()
        new = sorted(old + tags_of(ward.discharge(12)))
        publish, seen_during_the_load = synchronize.publish, []

        def publish_and_lose_power(*arguments):
            publish(*arguments)
            seen_during_the_load.extend(ward.tags())
            central.stop("immediate")

        with monkeypatch.context() as patch, pytest.raises(TransientError, match="run again"):
            patch.setattr(synchronize, "publish", publish_and_lose_power)
            ward.run(flush=True)
        with pytest.raises(TransientError, match="recorded; the next run applies it"):
            ward.withdraw(ward.releases()[0].id)
        central.start()
        ward.warehouse = central.url("warehouse")
        ward.configure(warehouse=ward.warehouse)
        assert ward.tags() == seen_during_the_load == old

        ward.run()
        assert ward.tags() == sorted(set(new) - set(old))
        assert ward.states() == ["withdrawn", "loaded"]


def test_two_runs_at_once_release_once(survivor):
    earlier = len(survivor.releases())
    new = sorted(survivor.tags() + tags_of(survivor.discharge(12)))

    assert run_together(flush(survivor), flush(survivor)) == [0, 0]

    assert (survivor.tags(), len(survivor.releases())) == (new, earlier + 1)


@pytest.mark.parametrize("head_start", [0, 2])
def test_two_runs_whose_steps_interleave_and_repeat_release_once(survivor, head_start):
    earlier = len(survivor.releases())
    new = sorted(survivor.tags() + tags_of(survivor.discharge(12)))
    survivor.write()
    options, steps = RunOptions(as_of=survivor.night, flush=True), [protect, validate, load]

    with survivor.open() as one, survivor.open() as other:
        first = prepare(one, "stays", options)
        for step in steps[:head_start]:
            step(one, first.id)
        second = prepare(other, "stays", options)
        for step in steps:
            step(one, first.id)
            step(other, second.id)
            step(other, second.id)

    assert (survivor.tags(), len(survivor.releases())) == (new, earlier + 1)

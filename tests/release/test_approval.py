"""Who must approve what, and what loading demands whatever the release's state says."""

import hashlib

import pytest
from adbc_driver_manager import Error as DriverError

from pipeline.errors import WardflowError
from pipeline.release import runs
from pipeline.release.runs import RunOptions
from pipeline.steps import steward
from pipeline.steps.load import load
from pipeline.steps.prepare import prepare
from pipeline.steps.protect import protect
from pipeline.steps.validate import validate
from tests.hospital import execute
from tests.release.ward import MAPPING


def test_the_first_release_waits_and_its_approval_is_bound_to_the_hash(new_ward, wardflow):
    home = ("--home", new_ward.home)
    new_ward.configure(stewards=["ada"])
    release_id = new_ward.run().release_id
    digest = hashlib.sha256(
        (new_ward.home / f"outbox/{release_id}.parquet").read_bytes()
    ).hexdigest()

    assert new_ward.run().release_id == release_id
    assert "not among the stewards" in wardflow("approve", "--by", "eve", *home).err
    assert "person's name" in wardflow("approve", "--by", "wardflow", *home).err
    for wrong in ("0" * 12, digest[:3]):
        assert "content hash" in wardflow("approve", "--by", "ada", "--hash", wrong, *home).err
    assert new_ward.tags() == []

    wardflow("approve", "--by", "ada", "--hash", digest[:8], "--comment", "Read.", *home)

    assert len(new_ward.tags()) == 60
    trail = wardflow("audit", "stays", "--json", *home).figures["events"]
    assert [(e["actor"], e["action"], e["content_hash"], e["comment"]) for e in trail[1:]] == [
        ("wardflow", "proposed", digest, ""),
        ("ada", "approved", digest, "Read."),
        ("wardflow", "loading", digest, ""),
        ("wardflow", "loaded", digest, ""),
    ]
    [listed] = wardflow("releases", "--json", *home).figures["releases"]
    assert (listed["id"], listed["state"], listed["rows"]) == (release_id, "loaded", 60)


def test_a_changed_policy_or_mapping_and_a_rejection_each_bring_back_the_steward(ward, wardflow):
    def next_release():
        ward.discharge(12)
        run = ward.run(flush=True)
        return run.outcome, run.message

    assert next_release() == ("released", "")

    ward.set_policy(k=5)
    assert next_release() == ("waiting", "The policy has changed since the last release.")
    wardflow("reject", "--comment", "Not yet.", "--home", ward.home)
    ward.set_policy(k=4)
    assert next_release() == ("waiting", "A steward rejected the release before it.")
    assert ward.approve().manifest.rows == 24

    (ward.home / "mapping.yaml").write_text(MAPPING + "missing: [unknown]\n")
    assert next_release() == ("waiting", "The mapping has changed since the last release.")
    ward.approve()
    assert next_release() == ("released", "")


def test_what_touches_a_waiting_release_voids_it_at_load(new_ward):
    ward = new_ward
    a, b, c, d, e, f, g = (encounter.patient for encounter in list(ward.encounters.values())[:7])
    changes = [
        (lambda: ward.refusals.append(a), "opted out"),
        (lambda: ward.opt_out_file.append(b), "opted out"),
        (lambda: ward.merges.update({c: d}), "merged"),
        (lambda: ward.move_encounters(e, f), "merged"),
        (lambda: ward.set_policy(k=5), "policy"),
    ]
    for change, reason in changes:
        ward.run()
        change()
        ward.write()

        assert ward.approve().state == "void"
        assert reason in ward.events()[-1].comment

    waiting = ward.run().release_id
    assert ward.erase(g).datasets[0].voids == [waiting]
    assert ward.tags() == []
    assert ward.release().tally.unreleased == len(ward.tags())
    assert not {a, b, g} & {ward.encounters[tag].patient for tag in ward.tags()}


def test_an_opt_out_listed_during_an_unattended_run_voids_its_release(ward):
    before, batch = ward.tags(), ward.discharge(12)
    ward.write()
    with ward.open() as site:
        run = prepare(site, "stays", RunOptions(as_of=ward.night, flush=True))
        validate(site, protect(site, run.id).id)
        ward.opt_out_file.append(batch[0].patient)
        ward.write()

        assert load(site, run.id).message.endswith("is void.")
    assert ward.tags() == before


def test_a_file_altered_after_approval_is_not_loaded_and_both_ways_out_work(new_ward):
    def approve_and_alter():
        release_id = new_ward.run(flush=True).release_id
        with new_ward.open() as site:
            steward.approve(site, steward.find_proposed(site, None), "ada")
        path = new_ward.home / f"outbox/{release_id}.parquet"
        original = path.read_bytes()
        path.write_bytes(original.replace(b"PAR1", b"PAR2", 1))
        with pytest.raises(WardflowError, match=r"altered.*Restore the file, or run.*reject"):
            new_ward.run()
        assert new_ward.tags() == []
        return path, original

    approve_and_alter()
    new_ward.reject()
    path, original = approve_and_alter()
    path.write_bytes(original)

    assert new_ward.run().outcome == "released"
    assert new_ward.tags() == sorted(new_ward.encounters)


def test_a_forged_state_loads_nothing(new_ward):
    ward = new_ward
    release_id = ward.run().release_id
    path = ward.home / f"outbox/{release_id}.parquet"
    content = path.read_bytes()

    def refuses(state, way_out):
        path.write_bytes(content)
        execute(ward.ledger, "update ledger.releases set state = $1", state)
        with pytest.raises(WardflowError, match=f"holds no approval.*{way_out}"):
            ward.run()
        assert ward.tags() == []

    def forge_approval(actor, content_hash):
        execute(
            ward.ledger,
            "insert into ledger.audit (actor, action, release_id, content_hash) "
            "values ($1, 'approved', $2, $3)",
            *(actor, release_id, content_hash),
        )

    refuses("approved", "reject")
    refuses("loading", "withdraw")
    forge_approval("ada", "the hash of something else")
    refuses("approved", "reject")
    forge_approval("wardflow", hashlib.sha256(content).hexdigest())  # it was held for a person
    refuses("approved", "reject")
    forge_approval("ada", hashlib.sha256(content).hexdigest())
    ward.reject()
    refuses("approved", "reject")


def test_a_release_that_fails_a_privacy_check_cannot_be_approved(new_ward, monkeypatch):
    from pipeline.anonymize import apply_policy

    def too_weak(table, policy, **options):
        return apply_policy(table, policy.model_copy(update={"k": 2}), **options)

    monkeypatch.setattr("pipeline.anonymize.apply_policy", too_weak)
    with pytest.raises(WardflowError, match="blocked"):
        new_ward.run()

    [blocked] = new_ward.releases()
    with new_ward.open() as site:
        with pytest.raises(WardflowError, match="is blocked, so it cannot become approved"):
            steward.approve(site, blocked, "ada")
        killed = runs.update(site.ledger, runs.get(site.ledger, blocked.run_id), outcome="running")
        with pytest.raises(WardflowError, match="blocked, and nothing was loaded"):
            load(site, killed.id)
    assert new_ward.tags() == []


def test_the_audit_trail_refuses_changes(new_ward):
    new_ward.erase("somebody")
    trail = new_ward.events()

    for change in ("update {} set actor = 'eve'", "delete from {}", "truncate {}"):
        with pytest.raises(DriverError, match="append-only"):
            execute(new_ward.ledger, change.format("ledger.audit"))

    assert new_ward.events() == trail
    assert [event.action for event in trail] == ["ledger started", "erased"]

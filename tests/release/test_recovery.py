"""Backups that are behind, and a key that is lost."""

import shutil
import subprocess
import uuid

import pytest
from psycopg2.extensions import parse_dsn

from pipeline.errors import WardflowError
from tests.hospital import execute
from tests.release.ward import Ward, tags_of


@pytest.fixture
def back_up(cluster):
    def copy(url):
        name = f"backup_{uuid.uuid4().hex}"
        execute(
            cluster.url("postgres"), f"create database {name} template {parse_dsn(url)['dbname']}"
        )
        return cluster.url(name)

    return copy


@pytest.fixture
def recover(ward, wardflow):
    return lambda *options: wardflow("recover", "--json", "--home", ward.home, *options).figures


def restore(ward, **databases):
    vars(ward).update(databases)
    ward.configure(**databases)


def test_an_older_ledger_stops_the_run_until_the_latest_is_restored(ward, back_up):
    older, latest = back_up(ward.ledger), ward.ledger
    ward.discharge(12)
    unknown, published = ward.release().release_id, ward.tags()
    restore(ward, ledger=older)

    with pytest.raises(WardflowError, match=rf"{unknown}.*latest backup.*`wardflow recover`"):
        ward.run(flush=True)
    assert ward.tags() == published

    restore(ward, ledger=latest)
    assert ward.run(flush=True).message == "There are no new records."


def test_without_a_later_backup_recovery_replaces_the_unknown_releases(ward, back_up, recover):
    older, first = back_up(ward.ledger), ward.tags()
    ward.discharge(12)
    ward.release()
    everything = ward.tags()
    restore(ward, ledger=older)

    assert not recover()["recovered"]
    assert ward.tags() == everything
    assert recover("--yes")["recovered"]
    assert ward.tags() == first

    assert "can intersect them" in ward.run(flush=True).message
    ward.approve()
    assert ward.tags() == everything
    assert recover("--yes") == {"recovered": False, "consequences": []}


def test_a_ledger_that_forgot_only_an_erasure_is_noticed_and_still_erases(ward, back_up, recover):
    older = back_up(ward.ledger)
    forgotten, second, *others = ward.groups()
    ward.erase(forgotten[0].patient)
    restore(ward, ledger=older)

    with pytest.raises(WardflowError, match="its own latest events"):
        ward.run()
    with pytest.raises(WardflowError, match="repeat it if you restore another"):
        ward.erase(second[0].patient)
    assert ward.tags() == tags_of(*others)

    assert "Repeat the erasures" in recover("--yes")["consequences"][0]
    assert ward.run().outcome == "nothing"
    assert ward.tags() == tags_of(*others)


def test_a_ledger_that_forgot_a_rebuild_knows_its_releases_are_gone(ward, back_up, recover):
    older, everything = back_up(ward.ledger), ward.tags()
    ward.release(rebuild=True)
    restore(ward, ledger=older)

    assert "`wardflow rebuild`" in " ".join(recover("--yes")["consequences"])
    assert (ward.tags(), ward.states()) == ([], ["withdrawn"])

    ward.release(rebuild=True)
    assert ward.tags() == everything


def test_an_empty_ledger_does_not_start_over(ward, new_database):
    restore(ward, ledger=new_database())

    with pytest.raises(WardflowError, match="released twice"):
        ward.run()


def test_a_changed_or_missing_key_stops_the_run_until_it_is_back(ward, monkeypatch, tmp_path):
    ward.discharge(12)
    monkeypatch.setenv("WARDFLOW_KEY", "another key of at least 32 characters")
    with pytest.raises(WardflowError, match=r"key has changed.*Restore the key.*recover"):
        ward.run(flush=True)
    with pytest.raises(WardflowError, match="key has changed"):
        ward.erase("somebody")

    monkeypatch.delenv("WARDFLOW_KEY")
    (ward.home / "key").rename(tmp_path / "key")
    with pytest.raises(WardflowError, match="key is missing"):
        ward.run(flush=True)

    monkeypatch.setenv("WARDFLOW_KEY", (tmp_path / "key").read_text())
    ward.run(flush=True)
    assert ward.tags() == sorted(ward.encounters)


def test_after_a_lost_key_everything_is_withdrawn_and_waits_for_a_steward(ward, recover):
    everything = ward.tags()
    (ward.home / "key").unlink()

    recover("--yes")
    assert ward.tags() == []

    assert "Repeat every past erasure" in ward.run().message
    ward.approve()
    assert ward.tags() == everything


def test_an_older_warehouse_loses_its_erased_rows_again_and_can_be_rebuilt(ward, back_up, recover):
    older = back_up(ward.warehouse)
    erased, *others = ward.groups()
    ward.erase(erased[0].patient)
    ward.discharge(12)
    lost = ward.release().release_id
    restore(ward, warehouse=older)

    with pytest.raises(WardflowError, match=rf"lacks releases that were loaded \({lost}\)"):
        ward.run()
    assert ward.tags() == tags_of(*others)

    recover("--yes")
    ward.set_policy(quasi_identifiers=["AGE"])  # a new view, under the database's new name
    ward.release(rebuild=True)
    assert ward.tags() == sorted(ward.encounters.keys() - {erased[0].tag})


def test_an_older_copy_of_the_private_cluster_stops_the_run(tmp_path, wardflow):
    ward = Ward(tmp_path / "home", ledger=None, warehouse=None)
    ward.release()
    subprocess.run(["cp", "-a", ward.home / "postgres", tmp_path / "backup"], check=True)
    ward.erase(next(iter(ward.patients)))
    shutil.rmtree(ward.home / "postgres")
    (tmp_path / "backup").rename(ward.home / "postgres")
    ward.discharge(12)

    with pytest.raises(WardflowError, match="its own latest events"):
        ward.run(flush=True)

    assert wardflow("recover", "--yes", "--home", ward.home).code == 0
    assert "Repeat the erasures" in ward.run(flush=True).message


def test_another_home_with_the_same_name_cannot_recover_the_rows_away(
    ward, tmp_path, new_database, wardflow
):
    other, published = Ward(tmp_path / "other", new_database(), ward.warehouse), ward.tags()
    other.write()

    for command in (["check"], ["run"], ["recover", "--yes"]):
        assert "another key and another ledger" in wardflow(*command, "--home", other.home).err
    assert ward.tags() == published

    other.configure(site="other")
    assert wardflow("check", "--home", other.home).code == 0

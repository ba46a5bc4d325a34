import shutil
import subprocess
import sys

import psutil
import pyarrow as pa
import pytest

from pipeline.errors import TransientError, WardflowError
from pipeline.postgres.cluster import Cluster
from pipeline.postgres.database import connect
from pipeline.postgres.migrate import migrate
from tests.hospital import execute, value


def server_of(cluster):
    return psutil.Process(int((cluster.folder / "data/postmaster.pid").read_text().split()[0]))


def test_the_last_user_stops_the_server_and_its_data_stays(tmp_path):
    folder = tmp_path / ("a long name with spaces " * 6).strip()
    with Cluster(folder).running() as first:
        with Cluster(folder).running() as second:
            execute(second.ensure_database("kept"), "create table one as select 1")
        assert value(first.url("kept"), "select current_setting('listen_addresses')") == ""
        url = first.url("kept")

    with pytest.raises(TransientError, match="Cannot reach"):
        value(url, "select 1")
    with Cluster(folder).running() as again:
        assert value(again.url("kept"), "select * from one") == 1


def test_a_server_left_by_a_killed_process_is_adopted_and_stopped(tmp_path):
    program = (
        "import os, sys, pathlib; from pipeline.postgres.cluster import Cluster\n"
        "with Cluster(pathlib.Path(sys.argv[1])).running(): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path])
    orphan = server_of(Cluster(tmp_path))

    with Cluster(tmp_path).running() as cluster:
        assert server_of(cluster) == orphan

    assert not (tmp_path / "data/postmaster.pid").exists()


def test_bulk_inserts_are_cast_to_the_table_s_types(new_database):
    with connect(new_database(), "the test database") as database:
        database.execute("create table ages (age double precision)")

        database.append("public", "ages", pa.table({"age": [70]}))

        assert database.value("select age from ages") == 70


@pytest.mark.parametrize("store", ["ledger", "warehouse"])
def test_a_newer_format_is_refused(new_database, store):
    with connect(new_database(), store) as database:
        migrate(database, store)
        database.execute(f"update wardflow_{store}_format set version_num = '9999'")

        with pytest.raises(WardflowError, match="Upgrade Wardflow"):
            migrate(database, store)


def test_a_refused_login_is_not_worth_retrying_and_hides_the_password(cluster):
    with pytest.raises(WardflowError, match="Cannot log in") as raised:
        value(cluster.url("postgres", user="stranger:hunter2"), "select 1")

    assert not isinstance(raised.value, TransientError)
    assert "hunter2" not in str(raised.value)


def test_a_copy_made_while_it_runs_does_not_drive_the_original(tmp_path):
    with Cluster(tmp_path / "original").running() as original:
        shutil.copytree(original.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("base"))

        with (
            pytest.raises(WardflowError, match="copied while"),
            Cluster(tmp_path / "copy").running(),
        ):
            pass
        assert original.ensure_database("still_up")

import getpass
import json
import signal
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from pipeline.errors import WardflowError
from pipeline.launch.logins import ensure_logins
from tests.airflow.running import free_port, up


@pytest.fixture
def home(tmp_path, wardflow):
    home = tmp_path / "a home"
    assert wardflow("init", "--home", home).code == 0
    return home


def family(process):
    return [process, *process.children(recursive=True)]


def still_running(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_a_first_start_is_private_and_neither_a_kill_nor_ctrl_c_leaves_a_mess(home, wardflow):
    with up(home) as first:
        abandoned = family(first.process)
        listening = {
            tuple(socket_.laddr)
            for process in abandoned
            for socket_ in process.net_connections()
            if socket_.status == psutil.CONN_LISTEN
        }
        assert listening == {("127.0.0.1", urlsplit(first.url).port)}
        assert first.client(getpass.getuser()).get("/wardflow/").status_code == 200
        assert first.admin.get("/wardflow/").status_code == 403
        assert "already running" in wardflow("up", "--home", home, "--port", free_port()).err
        first.process.kill()

    with up(home) as second:
        assert still_running(abandoned) == []
        assert second.passwords == first.passwords
        second.wait_for_dag("wardflow_release_readmission")
        started = family(second.process)
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait() == 0
    assert still_running(started) == []
    assert not (home / "postgres/data/postmaster.pid").exists()


def test_a_busy_port_and_a_missing_home_get_one_message(home, wardflow):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "--port" in wardflow("up", "--home", home, "--port", listener.getsockname()[1]).err
    assert "wardflow init" in wardflow("up", "--home", home / "other").err
    assert not (home / "other").exists()


def test_a_mistake_that_only_airflow_can_see_stops_the_start(home, wardflow):
    with (home / "wardflow.yaml").open("a") as settings:
        print("\nairflow: {notifiers: [class: no.such.Notifier]}", file=settings)

    refused = wardflow("up", "--home", home, "--port", free_port())

    assert "wardflow.yaml: airflow.notifiers: no.such.Notifier cannot be imported" in refused.err
    assert not (home / "postgres/data/postmaster.pid").exists()


def test_passwords_are_private_and_go_with_their_steward(tmp_path):
    file = tmp_path / "passwords.json"
    before = ensure_logins(["ana", "ben"], file)
    after = ensure_logins(["ana"], file)

    assert after == [before[0], before[2]]
    assert list(json.loads(file.read_text())) == ["ana", "admin"]
    assert file.stat().st_mode & 0o077 == 0
    with pytest.raises(WardflowError, match="cannot be a login"):
        ensure_logins(["ana,eve:admin"], file)

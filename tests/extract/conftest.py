import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline.harmonize import load_mapping


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is missing; bin/test installs it"
    return found


@pytest.fixture(scope="session")
def mariadb():
    """The socket of a private MariaDB. It lives under /tmp, as a socket's path must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = Path(folder) / "socket"
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        options += ["--user=root"] * (os.geteuid() == 0)
        install = [_program("mariadb-install-db"), *options, "--skip-test-db"]
        subprocess.run(
            [*install, "--auth-root-authentication-method=normal"], check=True, capture_output=True
        )
        serve = [_program("mariadbd"), *options, "--skip-networking", f"--socket={socket}"]
        with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, "MariaDB did not start"
                    time.sleep(0.1)
                yield socket
            finally:
                server.terminate()


class Database:
    def __init__(self, url):
        self.url = url
        drivers = url.replace("postgresql:", "postgresql+psycopg2:")
        self._engine = sa.create_engine(
            drivers.replace("mariadb:", "mariadb+pymysql:"),
            poolclass=sa.NullPool,
            isolation_level="AUTOCOMMIT",
        )

    def run(self, *statements):
        with self._engine.connect().execution_options(no_parameters=True) as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
        return self.url


@pytest.fixture
def postgres(new_database):
    return Database(new_database())


@pytest.fixture(params=["postgresql", "mariadb", "sqlite"])
def database(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres")
    if request.param == "sqlite":
        sqlite = Database(f"sqlite:///{tmp_path}/hospital.db")
        sqlite.run("pragma journal_mode = wal")
        return sqlite
    socket, name = request.getfixturevalue("mariadb"), f"test_{uuid.uuid4().hex}"
    server = Database(f"mariadb://root@localhost/?unix_socket={socket}")
    server.run(f"create database {name} character set utf8mb4")
    return Database(f"mariadb://root@localhost/{name}?unix_socket={socket}")


@pytest.fixture
def mapping(tmp_path):
    def load(text):
        (tmp_path / "mapping.yaml").write_text(f"format: 1\n{text}", encoding="utf-8")
        return load_mapping(tmp_path / "mapping.yaml")

    return load

"""A private PostgreSQL server that runs for as long as some Wardflow process needs it."""

import fcntl
import os
import pwd
import secrets
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import psycopg2
from psycopg2 import sql

from pipeline.errors import WardflowError
from pipeline.postgres.binaries import server_binaries

OWNER = "wardflow"
_PORT = 5432  # only names the socket; stated so that a PGPORT in the environment cannot interfere
_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "log_min_messages": "fatal",  # ordinary errors quote the value that caused them
    "log_min_error_statement": "panic",
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "max_wal_size": "4GB",
    "jit": "off",
}


class Cluster:
    """A server whose files are in `folder` and that listens only on a private Unix socket."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._data = self.folder / "data"
        # PostgreSQL refuses to run as root.
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    @contextmanager
    def running(self) -> Iterator["Cluster"]:
        """Start the server if needed. The last process to leave stops it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "users.lock").open("w") as users:
            try:
                with self._control():
                    fcntl.flock(users, fcntl.LOCK_SH)
                    self.start()
                yield self
            finally:
                with self._control():
                    try:
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        fcntl.flock(users, fcntl.LOCK_UN)
                    else:
                        self.stop()
                        fcntl.flock(users, fcntl.LOCK_UN)

    def url(self, database: str, user: str = OWNER) -> str:
        return f"postgresql://{user}@/{database}?host={self._socket_folder()}&port={_PORT}"

    def ensure_database(self, name: str) -> str:
        """Create the database unless it exists, and return its URL."""
        with self._control(), closing(psycopg2.connect(self.url("postgres"))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("select from pg_database where datname = %s", [name])
            if not cursor.rowcount:
                cursor.execute(sql.SQL("create database {}").format(sql.Identifier(name)))
        return self.url(name)

    def start(self) -> None:
        if not self._data.exists():
            self._create()
        if self._answers():
            if self._is_a_copy():
                raise WardflowError(
                    f"{self.folder} was copied while its database was running, and still points at "
                    "the original. Stop Wardflow on the original home, and copy it again."
                )
            return
        # A socket's path is limited to about 100 bytes, so it cannot live under the home.
        sockets = Path(tempfile.mkdtemp(prefix="wardflow-", dir="/tmp"))
        self._hand_over(sockets)
        settings = {**_SETTINGS, "unix_socket_directories": sockets}
        options = shlex.join(f"--{name}={value}" for name, value in settings.items())
        try:
            self._run("pg_ctl", "data", "start", "--timeout=600", f"--options={options}")
        except WardflowError:
            shutil.rmtree(sockets)
            raise

    def stop(self, mode: str = "fast") -> None:
        if self._answers() and not self._is_a_copy():
            sockets = self._socket_folder()
            self._run("pg_ctl", "data", "stop", "--timeout=600", f"--mode={mode}")
            shutil.rmtree(str(sockets), ignore_errors=True)

    def _create(self) -> None:
        # Built under another name, so that a crash leaves no half-made cluster.
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        self._hand_over(self.folder)
        self._run(
            "initdb", "new", f"--username={OWNER}", "--auth=trust", "--encoding=UTF8", "--no-locale"
        )
        (self.folder / "new").rename(self._data)

    def _socket_folder(self) -> str | None:
        try:
            return (self._data / "postmaster.pid").read_text().splitlines()[4]
        except (FileNotFoundError, IndexError):
            return None

    def _answers(self) -> bool:
        if not (sockets := self._socket_folder()):
            return False
        probe = [str(self._binaries / "pg_isready"), "-q", f"--port={_PORT}", f"--host={sockets}"]
        starting_or_ready = (0, 1)
        return subprocess.run([*probe, f"--username={OWNER}"]).returncode in starting_or_ready

    def _is_a_copy(self) -> bool:
        """Whether the server that answers reads other files than these."""
        token, probe = secrets.token_hex(8), self._data / "wardflow.probe"
        probe.write_text(token)
        self._hand_over(probe)
        try:
            with closing(psycopg2.connect(self.url("postgres"))) as connection:
                cursor = connection.cursor()
                cursor.execute("select pg_read_file(%s, 0, 16, true)", [probe.name])
                return cursor.fetchone() != (token,)
        except psycopg2.OperationalError:  # it is starting or stopping
            return False

    @cached_property
    def _binaries(self) -> Path:
        stamp = self._data / "PG_VERSION"
        return server_binaries(int(stamp.read_text()) if stamp.exists() else None)

    @contextmanager
    def _control(self) -> Iterator[None]:
        with (self.folder / "control.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _hand_over(self, path: Path) -> None:
        if self._account:
            os.chown(path, self._account.pw_uid, self._account.pw_gid)

    def _run(self, program: str, data: str, *arguments: str) -> None:
        folder, identity = str(self.folder), dict[str, Any]()
        handle = os.open(self.folder, os.O_RDONLY)
        if self._account:
            # `nobody` cannot walk through a private home, so it gets this one folder, already open.
            folder = f"/proc/self/fd/{handle}"
            identity = {
                "user": self._account.pw_uid,
                "group": self._account.pw_gid,
                "extra_groups": [],
                "pass_fds": [handle],
            }
        log = self.folder / "server.log"
        try:
            with log.open("a") as output:
                finished = subprocess.run(
                    [self._binaries / program, f"--pgdata={folder}/{data}", *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    start_new_session=True,
                    **identity,
                )
        finally:
            os.close(handle)
        if finished.returncode:
            raise WardflowError(f"The private database's {program} failed. The cause is in {log}.")

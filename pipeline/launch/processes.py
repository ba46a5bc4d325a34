"""Starts Airflow's commands, notices when one dies, and ends them with all they have started."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from pipeline.errors import WardflowError

_GRACE_SECONDS = 10
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Processes:
    """Their logs go in `folder`, with a list from which a later start ends any that were left."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder = folder
        self._environment = environment
        self._running: dict[str, psutil.Popen] = {}

    def start(self, command: str, *arguments: str) -> None:
        with self.log_of(command).open("w") as log:
            self._running[command] = psutil.Popen(
                [sys.executable, "-P", "-m", "airflow", command, *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o077,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop them in order
            )
        started = [(process.pid, process.create_time()) for process in self._running.values()]
        _list_file(self._folder).write_text(json.dumps(started))

    def run(self, command: str, *arguments: str) -> None:
        self.start(command, *arguments)
        if self._running[command].wait():
            raise self._failure(command)
        del self._running[command]

    def require_alive(self) -> None:
        for command, process in self._running.items():
            if process.poll() is not None:
                raise self._failure(command)

    def stop(self) -> None:
        """Last started, first stopped: a task reports its end to the API server."""
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _INTERRUPTS}
        try:
            for process in reversed(self._running.values()):
                _end_family(process)
                process.poll()  # reaps it
            _list_file(self._folder).unlink(missing_ok=True)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def log_of(self, command: str) -> Path:
        return self._folder / f"{command}.log"

    def _failure(self, command: str) -> WardflowError:
        return WardflowError(
            f"`airflow {command}` has failed. The cause is in {self.log_of(command)}."
        )


def end_leftovers(folder: Path) -> None:
    """After a SIGKILL, Airflow runs on without us. The start time tells a reused process id."""
    with suppress(FileNotFoundError, json.JSONDecodeError):
        for pid, started_at in reversed(json.loads(_list_file(folder).read_text())):
            with suppress(psutil.NoSuchProcess):
                if (process := psutil.Process(pid)).create_time() == started_at:
                    _end_family(process)


def _list_file(folder: Path) -> Path:
    return folder / "processes.json"


def _end_family(leader: psutil.Process) -> None:
    family = {process for process in psutil.process_iter() if _session(process) == leader.pid}
    for member in list(family):  # a task leaves the session
        with suppress(psutil.NoSuchProcess):
            family.update(member.children(recursive=True))
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                end(member)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.1)


def _session(process: psutil.Process) -> int | None:
    with suppress(OSError):
        return os.getsid(process.pid)
    return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False

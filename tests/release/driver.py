"""Runs commands in processes of their own, which a test can kill at a chosen point."""

import multiprocessing
import os
import pkgutil
import signal

from pipeline.cli.app import main

# Forking from a server that has the libraries loaded saves each process seconds of imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["pipeline.steps.nightly", "pipeline.validate.suites", "pipeline.anonymize.anonymizer"]
)


def kill_at(point, *arguments):
    """`point` reads like "before module:f", or "after module:f, then before module:g"."""
    process = PROCESSES.Process(target=_run_until, args=(point, list(map(str, arguments))))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL, f"the command never got to {point}"


def run_together(*commands):
    """Returns their exit codes."""
    start = PROCESSES.Barrier(len(commands))
    processes = [
        PROCESSES.Process(target=_run_on_signal, args=(start, list(map(str, arguments))))
        for arguments in commands
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def _run_until(point, arguments):
    _arm(*point.split(", then "))
    main(arguments)


def _arm(point, *later_points):
    when, function = point.split()
    module, name = function.split(":")
    original = pkgutil.resolve_name(function)

    def trap(*args, **kwargs):
        if when == "after":
            original(*args, **kwargs)
        if not later_points:
            os.kill(os.getpid(), signal.SIGKILL)
        _arm(*later_points)

    setattr(pkgutil.resolve_name(module), name, trap)


def _run_on_signal(start, arguments):
    start.wait()
    main(arguments)

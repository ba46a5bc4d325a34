"""What every benchmark needs: its options, timings, peak memory and Markdown tables."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

# A child's peak memory starts at its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured(Generic[Result]):
    result: Result
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float | None = None


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that all benchmarks share; add your own before parsing."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, help="the folder of public data sets")
    options.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    return options


def measure(work: Callable[[], Result], repeats: int = 1) -> Measured[Result]:
    """Time a call in this process, all threads counted, and keep the cheapest of `repeats`."""

    def once() -> Measured[Result]:
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        return Measured(result, time.process_time() - cpu, time.perf_counter() - wall)

    return min((once() for _ in range(repeats)), key=lambda run: run.cpu_seconds)


def measure_command(command: Sequence[Any]) -> Measured[str]:
    """Run a command and return what it printed, with its time and its peak resident memory."""
    wall = time.perf_counter()
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    output = subprocess.run(launch, stdout=subprocess.PIPE, text=True, check=True).stdout
    printed, _, usage = output.rpartition("\n")
    cpu, peak = map(float, usage.split())
    peak_bytes = peak * (1 if sys.platform == "darwin" else 1024)
    return Measured(printed, cpu, time.perf_counter() - wall, peak_bytes / 1e6)


def measure_wardflow(*arguments: Any) -> Measured[str]:
    return measure_command([sys.executable, "-m", "pipeline", *arguments])


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n## {title}\n")
    _print_row(header)
    _print_row(["---"] * len(header))
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[Any]) -> None:
    print("| " + " | ".join(map(_format, cells)) + " |", flush=True)


def _format(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)

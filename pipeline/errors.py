"""The errors a user sees. A message names the place, the rule and the fix, never a cell value."""

import difflib
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Set on Ctrl-C, which DuckDB turns into an error of its own, or swallows.
interrupted = threading.Event()


class WardflowError(Exception):
    """Trying again will not help until someone fixes the cause."""


class TransientError(WardflowError):
    """Trying again later may help, as with a database that is down."""


def closest(name: str, known: Iterable[str]) -> str:
    """A hint to append to a message about an unknown name, or nothing if none is close."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    return f' (closest: "{by_lowercase[matches[0]]}")' if matches else ""


@contextmanager
def without_patient_values() -> Iterator[None]:
    """Let errors out only in a form that is safe to log.

    Libraries quote the value they choke on, so their messages are dropped, along with the chain
    of causes that a traceback would print.
    """
    try:
        yield
    except Exception as error:
        _stop_if_interrupted()
        if isinstance(error, WardflowError):
            raise error from None
        raise WardflowError(_describe_foreign(error)) from None
    _stop_if_interrupted()


def _stop_if_interrupted() -> None:
    if interrupted.is_set():
        raise KeyboardInterrupt from None


def _describe_foreign(error: Exception) -> str:
    # DuckDB and PyTorch have errors of their own for it.
    kind = f"{type(error).__name__} {str(error)[:200]}"
    if isinstance(error, MemoryError) or "OutOfMemory" in kind or "can't allocate memory" in kind:
        return "Out of memory. Use a larger machine or a smaller table."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    frames = traceback.extract_tb(error.__traceback__)
    package = Path(__file__).parent
    places = [
        f"{Path(frame.filename).relative_to(package)}:{frame.lineno}"
        for frame in frames[1:]
        if Path(frame.filename).is_relative_to(package)
    ]
    return (
        f"Unexpected {type(error).__name__} at {' > '.join(places[-4:])}. Its message is withheld "
        "because it may quote patient data. Please report this line as a bug."
    )

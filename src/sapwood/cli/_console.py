"""Console output. Results go to standard output, and everything else to standard error."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from sapwood.data._messages import one_line

# The exceptions that bad input raises. They are shown without a traceback.
_USER_ERRORS = (
    ValueError,
    TypeError,
    ArithmeticError,
    ImportError,
    MemoryError,
    RuntimeError,
    duckdb.Error,
)


def say(text: str) -> None:
    print(text, flush=True)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def log_round(done: int, rounds: int, metrics: Mapping[str, float]) -> None:
    values = "".join(f"  {name} {x:.6g}" for name, x in metrics.items())
    progress(f"  round {done:,} of {rounds:,}{values}")


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def reporting() -> Iterator[None]:
    """Shows each warning once as a note, and exits with status 1 on a user's error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    shown: set[str] = set()

    def note(message: Warning | str, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            progress(f"Note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = note  # type: ignore[assignment]
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:
            _discard_stdout()
            sys.exit(1)
        except OSError as error:
            where = f"{one_line(error.filename)}: " if error.filename else ""
            progress(f"Error: {where}{error.strerror or error}")
            sys.exit(1)
        except _USER_ERRORS as why:
            text = re.sub(r"^[A-Z][\w ]+ Error: ", "", str(why))  # DuckDB's prefix
            reasons = [text or type(why).__name__, *getattr(why, "__notes__", [])]
            progress(f"Error: {' '.join(reasons)}")
            sys.exit(1)


def _discard_stdout() -> None:
    """Stops Python from reporting the broken pipe again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

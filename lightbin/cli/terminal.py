"""Terminal output. Names come from files and strangers, so control characters are spelt out."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

EXIT_OK = 0
EXIT_CHECK_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130


def say(text: str = "", file: TextIO | None = None) -> None:
    shown = (c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    file = file or sys.stdout
    print(
        "".join(shown).encode(file.encoding, "backslashreplace").decode(file.encoding),
        file=file,
        flush=True,
    )


def say_rows(rows: Sequence[tuple[str, str]]) -> None:
    for label, text in rows:
        say(f"{label:<12}{text}")


def complain(text: str) -> None:
    say(f"lightbin: {text}", sys.stderr)


@contextmanager
def round_progress(phases: Sequence[str]) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of rounds sealed so far."""
    if not sys.stdout.isatty():
        yield lambda sealed: say(f"round {sealed} of {len(phases)} sealed ({phases[sealed - 1]})")
        return

    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    counter = "{task.completed} of {task.total} rounds sealed"
    columns = SpinnerColumn(), "{task.description:<10}", BarColumn(), counter, TimeElapsedColumn()
    with Progress(*columns, transient=True, refresh_per_second=5) as progress:
        task = progress.add_task("starting", total=len(phases))
        labels = [*phases, "predicting"]
        yield lambda sealed: progress.update(task, completed=sealed, description=labels[sealed])

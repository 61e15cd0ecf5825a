"""Terminal output. Names come from files and strangers, so control characters are spelt out."""

import sys
from collections.abc import Sequence
from typing import TextIO

EXIT_OK = 0
EXIT_CHECK_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    print(
        printable(text).encode(file.encoding, "backslashreplace").decode(file.encoding),
        file=file,
        flush=True,
    )


def say_rows(rows: Sequence[tuple[str, str]]) -> None:
    for label, text in rows:
        say(f"{label:<12}{text}")


def complain(text: str) -> None:
    say(f"lightbin: {text}", sys.stderr)

"""What commands print. Names come from strangers, so control characters are spelt out."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from lightbin.spreadsheet import csv_lines

ROWS_ON_A_TERMINAL = 20

_WIDEST_PADDING = 72
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Cell = str | float | None


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def echo(text: str = "", file: TextIO | None = None) -> None:
    file = file or sys.stdout
    encoded = printable(text).encode(file.encoding, "backslashreplace")
    print(encoded.decode(file.encoding), file=file, flush=True)


def warn(text: str) -> None:
    echo(f"lightbin: {text}", sys.stderr)


def echo_fields(*fields: tuple[str, str | None]) -> None:
    """A label and a text on each line. Those with no text are left out."""
    for label, text in fields:
        if text:
            echo(f"{label:<12}{text}")


def echo_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Columns on a terminal, and CSV elsewhere."""
    if not sys.stdout.isatty():
        _echo_csv(header, rows)
        return
    lines = [[_for_people(cell) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    for line in lines:
        echo("  ".join(map(str.ljust, line, widths, strict=False)).rstrip())


def echo_rows_left_out(count: int) -> None:
    echo(f"and {count:,} more: see --top, or redirect for CSV")


def _echo_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    numeric = ([int(cell) if isinstance(cell, bool) else cell for cell in row] for row in rows)
    text = "".join(f"{line}\n" for line in csv_lines(header, numeric))
    # The far end of a pipe is often a terminal.
    text = _CONTROL.sub(lambda found: printable(found[0]), text)
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _for_people(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return printable(cell or "") if isinstance(cell, str | None) else f"{cell:.6g}"

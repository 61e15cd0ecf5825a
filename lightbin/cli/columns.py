"""Rows of results: columns on a terminal, and CSV elsewhere."""

import os
import re
import sys
from collections.abc import Iterable, Sequence

from lightbin.cli.terminal import printable, say
from lightbin.spreadsheet import csv_lines

ROWS_ON_A_TERMINAL = 20

_WIDEST_PADDING = 72
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Cell = str | float | None


def show(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    if not sys.stdout.isatty():
        print_csv(header, rows)
        return
    lines = [[_for_people(cell) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def print_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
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


def say_how_many_more(count: int) -> None:
    say(f"and {count:,} more: see --top, or redirect for CSV")


def _for_people(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return printable(cell or "") if isinstance(cell, str | None) else f"{cell:.6g}"

"""What parts a table's cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from lightbin.cli.tables.parsing import is_marked, prepared
from lightbin.errors import InputError

# In order of preference. Names often hold commas, and decimal numbers may.
_USUAL = "\t;,|"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}
_SPACED_NUMBERS = re.compile(r" *(?:[^\s,]+ +){2}[-+]?\d+(?:,\d+)?\s*$")
_TAB_AS_PADDING = re.compile(r"(?<=[,;])\t+")


def checked_separator(separator: str) -> str:
    separator = _NAMED.get(separator, separator)
    if separator != "::" and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator needs one character, `::`, tab or space, not {separator!r}")
    return separator


def table_separator(sample: list[str]) -> str:
    """The one that gives the most rows one width. Names have spaces, so those come last."""
    lines = _informative_lines(sample)
    best, rows_split = _best_usual(lines)
    by_spaces, by_colons = _commonest_width(lines, " ")[0], _commonest_width(lines, "::")[0]
    if by_colons > max(rows_split, by_spaces):
        return "::"
    has_decimal_commas = best == "," and any(map(_SPACED_NUMBERS.match, lines[-2:]))
    return " " if by_spaces >= rows_split * (1 if has_decimal_commas else 2) else best


def list_separator(sample: list[str], is_header: Callable[[list[str]], bool]) -> str:
    """A tab, which leaves lines whole, unless a header or most of the rows show another."""
    lines = _informative_lines(sample)
    best, rows_split = _best_usual(lines)
    is_headed = any(map(is_header, _split(lines, best)))
    return best if is_headed or 2 * rows_split > len(lines) else "\t"


def _informative_lines(sample: list[str]) -> list[str]:
    lines = [_TAB_AS_PADDING.sub("", line) if "\t" in line else line for line in sample]
    lines = [line for line in lines if not line.isspace()]
    return [line for line in lines if not is_marked(line)] or lines


def _best_usual(lines: list[str]) -> tuple[str, int]:
    """With the number of rows to which it gives one width."""
    widths = {separator: _commonest_width(lines, separator) for separator in _USUAL}
    best = max(widths, key=widths.__getitem__)
    if widths["\t"][0] == widths[best][0]:
        # No name holds a tab, however many commas it has.
        best = "\t"
    return best, widths[best][0]


def _commonest_width(lines: list[str], separator: str) -> tuple[int, int]:
    if not any(separator in line for line in lines):
        return 0, 0
    widths = Counter(map(len, _split(lines, separator)))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The rows of several cells. Not strictly, since the separator may be the wrong one."""
    text, delimiter = prepared(lines, separator)
    rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    return [row for row in rows if len(row) > 1]

"""From lines to rows of cells, by the `csv` module in its strict mode."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from lightbin.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

# The line on which a row starts, and its cells. They may have spaces around them.
Row = tuple[int, list[str]]

_MARK = re.compile(r"[#%]+(?: |$)")
_UNIT_SEPARATOR = "\x1f"
_QUOTED_CELLS_ARE_USUAL = (",", ";")


class MarkedLine(NamedTuple):
    """It starts with `# ` or `% ` where a row would start. `text` and `cells` lack that mark."""

    number: int
    text: str
    cells: list[str]
    follows_a_row: bool


def is_marked(line: str) -> bool:
    return bool(_MARK.match(line))


def prepared(lines: Iterable[str], separator: str) -> tuple[Iterable[str], str]:
    """The lines and the delimiter for `csv`, which takes just one character."""
    if separator == " ":
        return (line.replace("\t", " ").strip() + "\n" for line in lines), " "
    if separator == "::":
        return (line.replace("::", _UNIT_SEPARATOR) for line in lines), _UNIT_SEPARATOR
    return lines, separator


def parse(
    lines: Iterable[str], separator: str, on_marked: Callable[[MarkedLine], None] | None
) -> Iterator[Row]:
    """The rows that are not blank. Marked lines go to `on_marked`, or without it are rows too."""
    lines, delimiter = prepared(lines, separator)
    first_text, end, last_filled = "", 0, -1

    def fed() -> Iterator[str]:
        nonlocal first_text
        for before, text in enumerate(lines):
            # Only `csv` knows whether this line starts a row, or goes on with a quoted cell.
            if before == end:
                first_text = text
                if text[0] in "#%" and on_marked and (mark := _MARK.match(text)):
                    rest = text[mark.end() :].strip()
                    cells = next(csv.reader([rest], delimiter=delimiter, skipinitialspace=True))
                    on_marked(MarkedLine(before + 1, rest, cells, last_filled == before))
                    # Its quotation marks open no cell.
                    text = "\n"
            elif separator not in _QUOTED_CELLS_ARE_USUAL:
                _check_is_no_row(text, first_text, delimiter, end + 1)
            yield text

    reader = _strict_reader(fed(), delimiter)
    while True:
        try:
            for cells in reader:
                line, end = end + 1, reader.line_num
                if cells and (cells[0].strip() or any(map(str.strip, cells))):
                    last_filled = end
                    yield line, cells
            return
        except csv.Error as error:
            if reader.line_num > end + 1 or not (cells := _with_quotations(first_text, delimiter)):
                raise _refusal(end + 1, error) from None
            last_filled = end = end + 1
            yield end, cells


def _strict_reader(lines: Iterable[str], delimiter: str) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _with_quotations(text: str, delimiter: str) -> list[str]:
    """The cells of a line in which one only opens with a quotation, as `"Low" by Bowie` does."""

    def mended(found: re.Match[str]) -> str:
        start, quotation, rest = found.groups()
        if not rest.strip():
            return start + quotation
        if delimiter in quotation:
            return found[0]
        return start + '"' + (quotation + rest).replace('"', '""') + '"'

    between = re.escape(delimiter)
    cell = rf'((?:^|{between})(?<!  ) *+)("(?:[^"]|"")*+")([^{between}\n]*)'
    try:
        return next(_strict_reader([re.sub(cell, mended, text)], delimiter))
    except csv.Error:
        return []


def _check_is_no_row(text: str, first_text: str, delimiter: str, line: int) -> None:
    """Most such files are written without quoting, so two stray marks may enclose whole rows."""
    if text.count(delimiter) == first_text.count(delimiter) > 0:
        raise _refusal(line, "a quoted cell runs on into the next row")


def _refusal(line: int, cause: object) -> InputError:
    return InputError(
        f"line {line}: is a quote open? ({cause}) "
        'Put the whole cell in quotation marks, and write each one inside it as ""'
    )

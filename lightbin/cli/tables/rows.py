"""The rows of a text table, less its titles and comments. Every reader of tables starts here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from lightbin.cli.layouts import TextLayout
from lightbin.cli.tables.cells import count_filled, is_usual, number_in
from lightbin.cli.tables.files import lines_of
from lightbin.cli.tables.parsing import MarkedLine, Row, is_marked, parse
from lightbin.cli.tables.separators import checked_separator, list_separator, table_separator
from lightbin.errors import InputError

SAMPLE_ROWS = 50

_MOST_OPENING_COMMENTS = 10_000
_DECLARED_SEPARATOR = re.compile(r"sep=(.)\n")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")
_OTHER_FORMATS = {
    "XML or HTML": rb"<(\?xml|!--|!doctype|html|graphml|gexf)",
    "JSON": rb'(\[\s*)?\{\s*"|\[\s*"[^"]*"\s*[,\]]\s*("|$)',
    "Markdown": rb"```|\|.*\|\s+\| ?:?---",
    "RTF": rb"\{\\rtf",
    "Matrix Market": rb"%%?MatrixMarket",
}


@dataclass(frozen=True)
class Expected:
    """What a reader knows of its kind of table, by which a row is told from other text."""

    is_header: Callable[[list[str]], bool]
    """Whether the cells are, beyond doubt, the names of its columns."""
    is_value: Callable[[str], bool]
    may_be_a_list: bool = False

    def has_value(self, cells: list[str]) -> bool:
        return any(cell.strip() and self.is_value(cell) for cell in cells[1:])


@dataclass(frozen=True)
class Rows:
    start: list[Row]
    """Enough rows to judge the table by."""
    rest: Iterator[Row]
    comments: list[str]
    """Those above the table."""

    def after(self, count: int) -> Iterator[Row]:
        return chain(self.start[count:], self.rest)


def format_of(content: bytes) -> str | None:
    """Its name, if the content is no table at all."""
    opening = content[:1024].lstrip()
    return next((name for name, p in _OTHER_FORMATS.items() if re.match(p, opening, re.I)), None)


def read_rows(content: bytes, layout: TextLayout, expected: Expected) -> Rows:
    if other := format_of(content):
        raise InputError(f"it is {other}, not a table: save it as CSV")
    lines = lines_of(content)
    sample = _sample(lines)
    separator = _separator(sample, layout, expected)
    comments = _Comments(expected, is_settled=bool(layout.comments) or separator == " ")
    rows = parse(
        chain(sample, lines), separator, None if layout.comments is False else comments.add
    )
    start = list(islice(rows, SAMPLE_ROWS))
    remarks = []
    while len(start) > 1 and _is_remark(start[0][1], start[1:], separator):
        remarks.append(" ".join(start.pop(0)[1]).lstrip("#%"))
    del start[: _count_titles(start, expected)]
    comments.judge_by(start)
    if header := comments.header():
        start.insert(0, header)
    return Rows(start, rows, remarks + [line.text for line in comments.opening])


def check_is_no_total(line: int, cells: list[str]) -> None:
    """For a table's last row, which a spreadsheet's sums would be."""
    if is_usual(cells[0], _TOTALS) and any(number_in(cell) is not None for cell in cells[1:]):
        raise InputError(f"line {line} may be a row of totals: delete it, or else move it up")


def _sample(lines: Iterator[str]) -> list[str]:
    sample, left = [], SAMPLE_ROWS
    for line in islice(lines, _MOST_OPENING_COMMENTS):
        sample.append(line)
        if not (left := left - (not line.isspace() and not is_marked(line))):
            break
    return sample


def _separator(sample: list[str], layout: TextLayout, expected: Expected) -> str:
    """Blanks the line in which Excel declares it."""
    if declared := _DECLARED_SEPARATOR.fullmatch(sample[0] if sample else ""):
        sample[0] = "\n"
    if given := layout.separator or (declared and declared[1]):
        return checked_separator(given)
    if expected.may_be_a_list:
        return list_separator(sample, expected.is_header)
    return table_separator(sample)


def _is_remark(cells: list[str], below: list[Row], separator: str) -> bool:
    """With no space after it, a mark may start a name or a heading, in a row like the rest."""
    if not cells[0].startswith(("#", "%")):
        return False
    unmarked = [row for _, row in below if not row[0].startswith(("#", "%"))]
    if unmarked and all(len(row) != len(cells) for row in unmarked):
        return True
    is_numbered = bool(unmarked) and all(row[0].isdecimal() for row in unmarked)
    return separator == " " and is_numbered and cells[-1].isdecimal()


def _count_titles(start: list[Row], expected: Expected) -> int:
    """A title has one cell filled where later rows have more, or a gap parts it from wider ones."""
    widths = [count_filled(cells) for _, cells in start]
    titles = 0
    for index, width in enumerate(widths[:-1]):
        has_gap = start[index + 1][0] > start[index][0] + 1
        is_narrow = max(widths[titles : index + 1]) < widths[index + 1]
        if (width == 1 < max(widths) and index == titles) or (has_gap and is_narrow):
            titles = index + 1
        elif width == max(widths):
            break
    if titles and not _has_header(start[titles:], expected):
        for line, cells in start[:titles]:
            # A row with another separator than the rest is one cell too.
            is_a_row = expected.has_value(re.split(r"[,;\t|]", cells[0])[: widths[titles]])
            if is_a_row or count_filled(cells) > 1:
                raise InputError(
                    f"line {line} may be a title, or a row that lacks cells: "
                    "delete it, or give it as many as those below"
                )
    return titles


def _has_header(start: list[Row], expected: Expected) -> bool:
    """It has the usual names, or words where the rows below have values."""
    first, *below = (cells for _, cells in start)
    return expected.is_header(first) or (
        not expected.has_value(first) and bool(below) and all(map(expected.has_value, below))
    )


class _Comments:
    """Refuses a marked line that could as well be a row, whose first name starts with the mark."""

    def __init__(self, expected: Expected, *, is_settled: bool) -> None:
        self.opening: list[MarkedLine] = []
        self._expected = expected
        self._is_settled = is_settled
        self._waiting: list[MarkedLine] | None = []
        self._start: list[Row] = []
        self._rows_have_values = self._has_header = self._has_comments = False

    def add(self, line: MarkedLine) -> None:
        if self._waiting is None:
            self._judge_among_rows(line)
        elif len(self._waiting) < _MOST_OPENING_COMMENTS:
            self._waiting.append(line)
        else:
            self._refuse(line)

    def judge_by(self, start: list[Row]) -> None:
        """Judges the lines so far, now that the table's first rows are known."""
        waiting, self._waiting, self._start = self._waiting or [], None, start
        if start:
            has_values = [self._expected.has_value(cells) for _, cells in start]
            self._has_header = not has_values[0] and _has_header(start, self._expected)
            self._rows_have_values = all(has_values[self._has_header :] or [False])
        for line in waiting:
            if start and line.number > start[0][0]:
                self._judge_among_rows(line)
            else:
                self._judge_above_rows(line)

    def header(self) -> Row | None:
        """numpy and SNAP write it as the last comment."""
        if self.opening and self._could_head_the_rows(last := self.opening[-1]):
            return (last.number, last.cells) if self._expected.is_header(last.cells) else None
        return None

    def _judge_above_rows(self, line: MarkedLine) -> None:
        is_header = self._expected.is_header(line.cells) and not self._expected.has_value(
            line.cells
        )
        if self._could_head_the_rows(line) and self._is_like_a_row(line) and not is_header:
            self._refuse(line)
        if not self._start and self._expected.has_value(line.cells):
            self._refuse(line)
        self.opening.append(line)
        self._has_comments = True

    def _judge_among_rows(self, line: MarkedLine) -> None:
        # In a list any line could be a name. Comments there open the file, or a paragraph.
        is_a_name = self._expected.may_be_a_list and line.follows_a_row and not self._has_comments
        if (is_a_name and line.text) or self._is_like_a_row(line):
            self._refuse(line)
        self._has_comments = True

    def _could_head_the_rows(self, line: MarkedLine) -> bool:
        if self._has_header or not self._start:
            return False
        return 1 < len(line.cells) == len(self._start[0][1])

    def _is_like_a_row(self, line: MarkedLine) -> bool:
        if not 1 < count_filled(line.cells) <= len(self._start[0][1]):
            return False
        return self._expected.has_value(line.cells) or not self._rows_have_values

    def _refuse(self, line: MarkedLine) -> None:
        if not self._is_settled:
            raise InputError(
                f"line {line.number} may be a comment or a row: give --comments to skip such "
                "lines, or --no-comments to read them"
            )

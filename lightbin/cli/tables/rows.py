"""The rows of a text table, less its titles, comments and blank lines."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from lightbin.cli.options.tables import Column
from lightbin.errors import InputError

MAX_FILE_BYTES = 2**30

# A row's line number, and its cells. They may have spaces around them.
Row = tuple[int, list[str]]
IsHeader = Callable[[list[str]], bool]

_SEPARATORS = ",;\t|"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_LINES = 50
_COMMENT = re.compile(r"[#%]+(?: |$)")
_SPACED_NUMBERS = re.compile(r" *(?:[^\s,]+ +){2}[-+\d,.]+\s*$")
_QUOTATION_THEN_TEXT = re.compile(r'"[^"]*" *[^"\s]')
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**24


@contextmanager
def open_rows(
    path: Path, separator: str | None = None, *, list_unless: IsHeader | None = None
) -> Iterator[Iterator[Row]]:
    """Errors inside the block name the file.

    With `list_unless`, the file may be a list of whole lines, unless that finds a header in it.
    """
    try:
        lines = _lines(path)
        start = _start(lines)
        separator = _checked(separator) if separator else _separator(start, list_unless)
        yield _without_titles(_rows(chain(start, lines), separator))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (InputError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def names_in(cells: list[str]) -> list[str]:
    """Stripped, and without the empty cells that spreadsheets leave at the end."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def number_in(cell: str) -> float | None:
    """A comma is a decimal one, unless it could as well part thousands."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def find_column(names: Sequence[str], usual: Iterable[str]) -> int | None:
    """The column with the first of these names that any has, in any case and punctuation."""
    plain = list(map(plain_name, names))
    return next((plain.index(name) for name in usual if name in plain), None)


def is_named(column: Column | None) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def given_column(names: Sequence[str], column: Column, option: str, *, is_header: bool) -> int:
    if is_header and isinstance(column, str):
        for spelling in (str.strip, str.casefold):
            matches = [i for i, name in enumerate(names) if spelling(name) == spelling(column)]
            if len(matches) > 1:
                raise InputError(f"{option}: {column!r} names two columns; give its number")
            if matches:
                return matches[0]
    if not is_named(column) and 1 <= int(column) <= len(names):
        return int(column) - 1
    shown = ", ".join(name[:40] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(f"{option}: there is no column {column!r} among {shown}")


def _lines(path: Path) -> Iterator[str]:
    too_large = InputError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    content = io.BytesIO()
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        while content.write(stream.read(_CHUNK_BYTES)):
            if content.tell() > MAX_FILE_BYTES:
                raise too_large
    content.seek(0)
    return io.TextIOWrapper(content, encoding="utf-8-sig")


def _start(lines: Iterator[str]) -> list[str]:
    """Enough lines to judge the file by, however long its opening comments."""
    start, left = [], _SAMPLE_LINES
    for line in lines:
        start.append(line)
        if not (left := left - _has_cells(line)):
            break
    return start


def _has_cells(line: str) -> bool:
    return not (line.isspace() or _COMMENT.match(line))


def _checked(separator: str) -> str:
    separator = _NAMED_SEPARATORS.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator needs one character, tab or space, not {separator!r}")
    return separator


def _separator(start: list[str], list_unless: IsHeader | None) -> str:
    """The one that gives the most rows one width. Names have spaces, so those come last."""
    lines = list(filter(_has_cells, start))
    if lines and (declared := re.fullmatch(r"sep=(.)\n", lines[0])):
        return _checked(declared[1])

    def commonest_width(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in _rows(lines, separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    best = max(_SEPARATORS, key=commonest_width)
    rows_split = commonest_width(best)[0]
    if list_unless:
        is_headed = any(len(row) > 1 and list_unless(row) for _, row in _rows(lines, best))
        return best if is_headed or 2 * rows_split > len(lines) else "\t"
    has_decimal_commas = best == "," and any(map(_SPACED_NUMBERS.match, lines[-2:]))
    return " " if has_decimal_commas or 2 * rows_split <= commonest_width(" ")[0] else best


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    # A comment becomes a blank line, which keeps the count of lines.
    lines = ("\n" if line[0] in "#%" and _COMMENT.match(line) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    if separator == "\t":
        lines = map(_with_its_quotation_marks, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if row and (row[0].strip() or any(map(str.strip, row))):
            yield reader.line_num, row


def _with_its_quotation_marks(line: str) -> str:
    """`"Heroes" by Bowie` is no quoted cell, but `csv` would take its marks away."""
    if "\t" not in line and _QUOTATION_THEN_TEXT.match(line):
        return '"' + line.rstrip("\n").replace('"', '""') + '"\n'
    return line


def _without_titles(rows: Iterator[Row]) -> Iterator[Row]:
    """A title has one cell filled where later rows have more, or a gap parts it from wider ones."""
    start = list(islice(rows, _SAMPLE_LINES))
    widths = [len(names_in(cells)) for _, cells in start]
    if start and start[0][1][0] == "sep=":
        del start[0], widths[0]
    titles = 0
    for index, width in enumerate(widths[:-1]):
        has_gap = start[index + 1][0] > start[index][0] + 1
        is_narrow = max(widths[titles : index + 1]) < widths[index + 1]
        if (width == 1 < max(widths) and index == titles) or (has_gap and is_narrow):
            titles = index + 1
        elif width == max(widths):
            break
    return chain(start[titles:], rows)

"""Numbers and headings in cells."""

import re
from collections.abc import Iterable, Sequence

from lightbin.cli.layouts import Column
from lightbin.errors import InputError
from lightbin.protocol.names import canonical

_PUNCTUATION = re.compile(r"[\W_]")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def names_in(cells: list[str]) -> list[str]:
    """Stripped, and without the empty cells that spreadsheets leave at the end."""
    return [cell.strip() for cell in cells[: count_filled(cells)]]


def count_filled(cells: list[str]) -> int:
    """Up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def number_in(cell: str) -> float | None:
    """A comma is a decimal one, unless it could as well part thousands."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if "_" in text or _THOUSANDS.fullmatch(text):
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def plain_name(name: str) -> str:
    return _caseless(name) if name.isalnum() else _PUNCTUATION.sub("", _caseless(name))


def headings(*nouns: str) -> tuple[str, ...]:
    """Each noun, alone or as in `user_id` and `User name`."""
    return tuple(noun + ending for noun in nouns for ending in ("", "id", "name"))


def find_column(names: Sequence[str], usual: Iterable[str]) -> int | None:
    """The column with the first of these names that any has, in any case and punctuation."""
    plain = list(map(plain_name, names))
    present = set(plain)
    return next((plain.index(name) for name in usual if name in present), None)


def is_usual(name: str, usual: Iterable[str]) -> bool:
    return plain_name(name) in usual


def is_named(column: Column | None) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def given_column(names: Sequence[str], column: Column, option: str, *, is_header: bool) -> int:
    if is_header and isinstance(column, str):
        for spelling in (canonical, _caseless):
            wanted = spelling(column.strip())
            matches = [i for i, name in enumerate(names) if spelling(name) == wanted]
            if len(matches) > 1:
                raise InputError(f"{option}: {column!r} names two columns; give its number")
            if matches:
                return matches[0]
    if not is_named(column) and 1 <= int(column) <= len(names):
        return int(column) - 1
    shown = ", ".join(name[:40] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    raise InputError(f"{option}: there is no column {column!r} among {shown}")


def usual_column(names: Sequence[str], usual: Iterable[str], option: str) -> int | None:
    """As `find_column`, but two columns of that name leave it in doubt."""
    column = find_column(names, usual)
    return None if column is None else given_column(names, names[column], option, is_header=True)


def _caseless(name: str) -> str:
    return canonical(name).casefold()

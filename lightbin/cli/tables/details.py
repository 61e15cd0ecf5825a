"""A table's other columns, as the details of its objects."""

import re
from collections.abc import Callable

from lightbin.cli.tables.cells import is_usual
from lightbin.cli.tables.opinion_headings import PLAYERS, VALUES
from lightbin.protocol.charter.details import Details, size_of
from lightbin.protocol.limits import MAX_DETAIL_BYTES, MAX_DETAIL_FIELDS, MAX_FIELD_NAME_CHARS
from lightbin.wording import counted, listing

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PRIVATE_WORDS = {*VALUES, "review", "reviewer", "decision", "my", "private", "confidential"}
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


class DetailColumns:
    """The whole group reads details, so what may be somebody's opinions is left out."""

    def __init__(self, header: list[str], objects_column: int | None) -> None:
        self._header = header if objects_column is not None else []
        self._columns = [i for i in range(len(self._header)) if i != objects_column]
        self._rows: dict[str, list[str]] = {}
        self._varying: set[int] = set()

    def add(self, name: str, cells: list[str]) -> None:
        if self._columns and (first := self._rows.setdefault(name, cells)) is not cells:
            self._varying.update(i for i in self._columns if _cell(cells, i) != _cell(first, i))

    def by_object(self, warn: Callable[[str], None]) -> dict[str, Details]:
        fields = self._fields(warn)
        found = {
            name: {field: text for field, i in fields.items() if (text := _cell(cells, i))}
            for name, cells in self._rows.items()
        }
        if long := [name for name, details in found.items() if size_of(details) > MAX_DETAIL_BYTES]:
            found |= {name: _shortened(found[name]) for name in long}
            warn(f"cut the details of {counted(len(long), 'object')} to {MAX_DETAIL_BYTES:,} bytes")
        return found

    def _fields(self, warn: Callable[[str], None]) -> dict[str, int]:
        fields: dict[str, int] = {}
        left_out: dict[str, list[str]] = {}
        for i in self._columns:
            heading = self._header[i]
            field = _field_for(heading) or f"column {i + 1}"
            if not any(_cell(cells, i) for cells in self._rows.values()):
                continue
            if _may_hold_opinions(heading):
                why = "may hold opinions, which are private"
            elif i in self._varying:
                why = "differs between rows of one object"
            elif field in fields:
                why = "has the name of an earlier one"
            elif len(fields) == MAX_DETAIL_FIELDS:
                why = f"comes after the first {MAX_DETAIL_FIELDS}"
            else:
                fields[field] = i
                continue
            left_out.setdefault(why, []).append(repr(field))
        for why, names in left_out.items():
            warn(f"left out each column that {why}: {listing(names)}")
        return fields


def _may_hold_opinions(heading: str) -> bool:
    words = (word.lower().removesuffix("s") for word in _WORD.findall(heading))
    return is_usual(heading, PLAYERS + VALUES) or not _PRIVATE_WORDS.isdisjoint(words)


def _field_for(heading: str) -> str:
    if is_usual(heading, ("title",)):
        return "title"
    return "url" if is_usual(heading, ("url", "link")) else heading[:MAX_FIELD_NAME_CHARS]


def _cell(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def _shortened(details: Details) -> Details:
    """Short fields stay whole, and the long ones share what is left."""
    room, kept = MAX_DETAIL_BYTES - size_of(dict.fromkeys(details, "")), dict(details)
    for done, field in enumerate(sorted(details, key=lambda field: len(details[field].encode()))):
        if len(text := details[field].encode()) > (share := room // (len(details) - done)):
            start = text[: share - len(_ELLIPSIS.encode())]
            kept[field] = start.decode(errors="ignore") + _ELLIPSIS
        room -= len(kept[field].encode())
    return kept

"""Names of objects: a bare list, or one column of a table."""

from pathlib import Path

from lightbin.cli.layouts import Column, TextLayout
from lightbin.cli.tables.cells import (
    find_column,
    given_column,
    headings,
    is_named,
    is_usual,
    names_in,
    number_in,
    plain_name,
    usual_column,
)
from lightbin.cli.tables.details import DetailColumns
from lightbin.cli.tables.files import content_of
from lightbin.cli.tables.parsing import Row
from lightbin.cli.tables.rows import Expected, check_is_no_total, read_rows
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_NAME_CHARS, MAX_OBJECTS
from lightbin.protocol.names import canonical

NAME_HEADINGS = ("name", "names", "title", "id", "url", "filename", "items", *headings("item"))

_HEADINGS = (*headings("object"), "objects")
_MOST_TITLES = 3
_OPTION = "--object-column"


def read_objects(
    path: Path, column: Column | None = None, layout: TextLayout | None = None
) -> tuple[list[str], DetailColumns]:
    """In order, each once. With `column`, or one called `object`, the first row is a header."""
    wanted = [plain_name(str(column))] if is_named(column) else _HEADINGS
    expected = Expected(
        is_header=lambda cells: find_column(cells, wanted) is not None,
        is_value=lambda cell: number_in(cell) is not None,
        may_be_a_list=True,
    )
    with content_of(path) as content:
        rows = read_rows(content, layout or TextLayout(), expected)
        if not rows.start:
            raise InputError("there are no objects")
        titles = _count_titles(rows.start, expected)
        index = _objects_column(rows.start[titles], column, expected)
        width = len(rows.start[titles][1])
        objects: dict[str, str] = {}
        details = DetailColumns(names_in(rows.start[titles][1]), index)
        for line, cells in rows.after(titles + (index is not None)):
            if index is None and len(cells) > 1 and names_in(cells[1:]):
                raise InputError(
                    f"line {line} has several cells: name the objects' column with "
                    f"{_OPTION}, or give `--separator tab` to take whole lines"
                )
            if len(cells) > width and names_in(cells[width:]):
                raise InputError(f"line {line} has {len(cells)} cells, not {width}")
            name = "".join(cells[index or 0 :][:1]).strip()
            if not 1 <= len(name) <= MAX_NAME_CHARS:
                raise InputError(f"line {line}: a name has 1 to {MAX_NAME_CHARS} characters")
            if "\n" in name:
                raise InputError(f"line {line}: a name runs over several lines; is a quote open?")
            details.add(
                objects.setdefault(name if name.isascii() else canonical(name), name), cells
            )
            if len(objects) > MAX_OBJECTS:
                raise InputError(f"there are over {MAX_OBJECTS:,} objects")
        if not objects:
            raise InputError("there are no objects below the header")
        check_is_no_total(line, cells)
        return list(objects.values()), details


def _count_titles(start: list[Row], expected: Expected) -> int:
    """Above a single column, only a blank line tells a title from a name."""
    is_header = [expected.is_header(cells) for _, cells in start[: _MOST_TITLES + 1]]
    titles = is_header.index(True) if any(is_header) else 0
    if titles and start[titles][0] == start[titles - 1][0] + 1:
        raise InputError(
            f"line {start[titles][0]} may be a header or a name: put a blank line above a header, "
            "or else start the file with the header `object`"
        )
    return titles


def _objects_column(first: Row, column: Column | None, expected: Expected) -> int | None:
    """`None` for a list without a header."""
    line, names = first[0], names_in(first[1])
    if column is None:
        if len(names) == 1 and is_usual(names[0], NAME_HEADINGS):
            raise InputError(
                f"line {line} may be a header or a name: give `{_OPTION} {names[0]}`, "
                "or else start the file with the header `object`"
            )
        return usual_column(names, _HEADINGS, _OPTION)
    index = given_column(names, column, _OPTION, is_header=True)
    is_a_heading = is_named(column) or is_usual(names[index], _HEADINGS + NAME_HEADINGS)
    if not is_a_heading and any(map(expected.is_value, names)):
        raise InputError(
            f"line {line} holds a number, so it may be no header: add one, or give {_OPTION} "
            "the column's name"
        )
    return index

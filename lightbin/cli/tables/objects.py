"""Names of objects: a bare list, or one column of a table."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from lightbin.cli.options.tables import Column
from lightbin.cli.tables.rows import (
    IsHeader,
    Row,
    find_column,
    given_column,
    is_named,
    names_in,
    open_rows,
    plain_name,
)
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_NAME_CHARS, MAX_OBJECTS

_HEADINGS = ("object", "objects")
_MOST_TITLES = 3


def read_objects(
    path: Path, column: Column | None = None, separator: str | None = None
) -> list[str]:
    """In order, each once. With `column`, or one called `object`, the first row is a header."""
    headings = [plain_name(str(column))] if is_named(column) else _HEADINGS

    def is_header(cells: list[str]) -> bool:
        return find_column(cells, headings) is not None

    with open_rows(path, separator, list_unless=is_header) as rows:
        rows = _from_the_header(rows, is_header)
        if not (first := next(rows, None)):
            raise InputError("there are no objects")
        names = names_in(first[1])
        index = find_column(names, _HEADINGS)
        if column is not None:
            index = given_column(names, column, "--object-column", is_header=True)
        objects: dict[str, None] = {}
        for line, cells in chain([first], rows) if index is None else rows:
            if index is None and len(names_in(cells)) > 1:
                raise InputError(
                    f"line {line} has several cells: name the objects' column with "
                    "--object-column, or give `--separator tab` to take whole lines"
                )
            name = "".join(cells[index or 0 :][:1]).strip()
            if not 1 <= len(name) <= MAX_NAME_CHARS:
                raise InputError(f"line {line}: a name has 1 to {MAX_NAME_CHARS} characters")
            if "\n" in name:
                raise InputError(f"line {line}: a name runs over several lines; is a quote open?")
            objects[name] = None
            if len(objects) > MAX_OBJECTS:
                raise InputError(f"there are over {MAX_OBJECTS:,} objects")
        if not objects:
            raise InputError("there are no objects below the header")
        return list(objects)


def _from_the_header(rows: Iterator[Row], is_header: IsHeader) -> Iterator[Row]:
    """Above a single column, only a blank line tells a title from a name."""
    start = list(islice(rows, _MOST_TITLES + 1))
    titles = next((index for index, (_, cells) in enumerate(start) if is_header(cells)), 0)
    if titles and start[titles][0] == start[titles - 1][0] + 1:
        raise InputError(
            f"line {start[titles][0]} may be a header or a name: put a blank line above a header, "
            "or else start the file with the header `object`"
        )
    return chain(start[titles:], rows)

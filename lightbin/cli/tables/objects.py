"""Names of objects: a bare list, or one column of a table."""

from itertools import chain
from pathlib import Path

from lightbin.cli.options.tables import Column
from lightbin.cli.tables.rows import find_column, given_column, names_in, open_rows
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_NAME_CHARS, MAX_OBJECTS

_HEADINGS = ("object", "objects")


def read_objects(
    path: Path, column: Column | None = None, separator: str | None = None
) -> list[str]:
    """In order, each once. With `column`, or one called `object`, the first row is a header."""
    with open_rows(path, separator, may_be_list=True) as rows:
        first = next(rows, None)
        if not first:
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

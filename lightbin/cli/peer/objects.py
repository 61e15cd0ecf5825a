"""`lightbin objects add`, `retire` and `list`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from lightbin.cli.layouts import ObjectsLayout
from lightbin.cli.output import warn
from lightbin.cli.parameters import File, option
from lightbin.cli.peer.client import ChangeOptions, ReadOptions
from lightbin.errors import InputError
from lightbin.node.http import scoring as api
from lightbin.node.http.messages import Described, Paged
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted, listing

ObjectsFile = Annotated[File | None, option("a list or table of objects")]


def add(
    *objects: str,
    file: ObjectsFile = None,
    title: Annotated[str | None, option("of the one object", "TEXT")] = None,
    url: Annotated[str | None, option("of the one object", "URL")] = None,
    again: Annotated[bool, option("score anew those that the group has")] = False,
    change: ChangeOptions = ChangeOptions(),
    layout: ObjectsLayout = ObjectsLayout(),
) -> None:
    names, details = _all_objects(objects, file, layout)
    if given := {field: text for field, text in {"title": title, "url": url}.items() if text}:
        if len(names) != 1:
            raise InputError("--title and --url go with one object; for more, give a table")
        details = {names[0]: details.get(names[0], {}) | given}
    done = f"{counted(len(names), 'object')} added, unless the group had them"
    change.submit(api.add_objects, names, again, details, done=done + _with_fields(details))


def retire(
    *objects: str,
    file: ObjectsFile = None,
    change: ChangeOptions = ChangeOptions(),
    layout: ObjectsLayout = ObjectsLayout(),
) -> None:
    names, _ = _all_objects(objects, file, replace(layout, names_only=True))
    done = f"{counted(len(names), 'object')} retired, if the group had them"
    change.submit(api.retire_objects, names, done=done)


def list_objects(*, read: ReadOptions = ReadOptions()) -> None:
    page = read.fetch(api.objects, Paged(limit=MAX_OBJECTS))
    read.echo_objects(page, ["object"], zip(page.objects))


def objects_in(file: Path | None, layout: ObjectsLayout) -> tuple[list[str], Described]:
    if not file:
        return [], {}
    from lightbin.cli.tables.objects import read_objects

    names, columns = read_objects(file, layout.object_column, layout)
    found = {} if layout.names_only else columns.by_object(warn)
    return names, {name: details for name, details in found.items() if details}


def _all_objects(
    names: Sequence[str], file: Path | None, layout: ObjectsLayout
) -> tuple[list[str], Described]:
    if not (names or file):
        raise InputError("name some objects, or give --file")
    listed, details = objects_in(file, layout)
    return list(dict.fromkeys([*names, *listed])), details


def _with_fields(details: Described) -> str:
    fields = dict.fromkeys(field for each in details.values() for field in each)
    return f"; every member can read their {listing(list(fields))}" if fields else ""

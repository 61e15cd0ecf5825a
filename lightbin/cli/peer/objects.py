"""`lightbin objects add`, `retire` and `list`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from lightbin.cli.layouts import ObjectsLayout
from lightbin.cli.parameters import File, option
from lightbin.cli.peer.client import ChangeOptions, ReadOptions
from lightbin.errors import InputError
from lightbin.node.http import scoring as api
from lightbin.node.http.messages import Paged
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted

ObjectsFile = Annotated[File | None, option("a list or table of objects")]


def add(
    *objects: str,
    file: ObjectsFile = None,
    again: Annotated[bool, option("score anew those that the group has")] = False,
    change: ChangeOptions = ChangeOptions(),
    layout: ObjectsLayout = ObjectsLayout(),
) -> None:
    names = _all_names(objects, file, layout)
    done = f"{counted(len(names), 'object')} added, unless the group had them"
    change.submit(api.add_objects, names, again, done=done)


def retire(
    *objects: str,
    file: ObjectsFile = None,
    change: ChangeOptions = ChangeOptions(),
    layout: ObjectsLayout = ObjectsLayout(),
) -> None:
    names = _all_names(objects, file, layout)
    done = f"{counted(len(names), 'object')} retired, if the group had them"
    change.submit(api.retire_objects, names, done=done)


def list_objects(*, read: ReadOptions = ReadOptions()) -> None:
    page = read.fetch(api.objects, Paged(limit=MAX_OBJECTS))
    read.echo_rows(page, ["object"], zip(page.objects))


def objects_in(file: Path | None, layout: ObjectsLayout) -> list[str]:
    if not file:
        return []
    from lightbin.cli.tables.objects import read_objects

    return read_objects(file, layout.object_column, layout)


def _all_names(names: Sequence[str], file: Path | None, layout: ObjectsLayout) -> list[str]:
    if not (names or file):
        raise InputError("name some objects, or give --file")
    return list(dict.fromkeys([*names, *objects_in(file, layout)]))

"""Dotted keys such as `faults.2.round`: setting them, and saying what is wrong with them."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import inspect

from lightbin.errors import InputError
from lightbin.wording import suggestion

Tree = dict[str, Any]

_TOML_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def read_value(text: str) -> object:
    """As in TOML, except that plain text needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        return text.strip()


def assign(tree: Tree, key: str, value: object) -> None:
    """Entries of a list are numbered from 1."""
    *path, last = key.split(".")
    node: Any = tree
    for depth, step in enumerate([*path, last]):
        place: str | int = step
        if isinstance(node, list):
            if not (step.isdecimal() and 1 <= int(step) <= len(node)):
                listed = ".".join(path[:depth])
                raise InputError(f"{key}: {listed} has {len(node)} entries, numbered from 1")
            place = int(step) - 1
        elif not isinstance(node, dict):
            raise InputError(f"{key}: {'.'.join(path[:depth])} is a value, not a table")
        if depth == len(path):
            node[place] = value
        else:
            node = node.setdefault(place, {}) if isinstance(node, dict) else node[place]


def validate[T](tree: Tree, kind: type[T]) -> T:
    root = inspect.type_info(kind)
    _check_words(tree, root, "", list(_all_keys(root, "")))
    try:
        return msgspec.convert(tree, kind)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        key = re.sub(r"\[(\d+)\]", lambda index: f".{int(index[1]) + 1}", where.rstrip("`"))
        problem = re.sub(r"`([a-z |]+)`", lambda names: _in_words(names[1]), problem)
        problem = problem.replace("Object missing required field", "needs the key")
        raise InputError(f"{key}: {problem[0].lower()}{problem[1:]}") from None


def _in_words(types: str) -> str:
    names = [name for name in types.split(" | ") if name != "null"]
    return " or ".join(_TOML_WORDS.get(name, repr(name)) for name in names)


def _check_words(value: object, kind: inspect.Type, where: str, all_keys: list[str]) -> None:
    """msgspec would refuse these too, but could not say what was meant."""
    for option in _options(kind):
        if isinstance(option, inspect.LiteralType) and value not in (None, *option.values):
            hint = suggestion(str(value), map(str, option.values))
            raise InputError(f"{where[:-1]} cannot be {value!r}; {hint}")
        if isinstance(option, inspect.VarTupleType) and isinstance(value, list):
            for number, item in enumerate(value, 1):
                _check_words(item, option.item_type, f"{where}{number}.", all_keys)
    if isinstance(value, dict) and (table := _table_for(value, kind, where)):
        fields = {field.encode_name: field.type for field in table.fields}
        for key, item in value.items():
            if key in fields:
                _check_words(item, fields[key], f"{where}{key}.", all_keys)
            elif key != table.tag_field:
                raise InputError(f"unknown key {where + key!r}; {_hint(key, fields, all_keys)}")


def _hint(key: str, siblings: dict[str, inspect.Type], all_keys: list[str]) -> str:
    """A key that is right but misplaced is common in TOML, where a table runs to the next one."""
    elsewhere = [full for full in all_keys if full.rpartition(".")[2] == key]
    if elsewhere and not get_close_matches(key, siblings, cutoff=0.85):
        table = elsewhere[0].rpartition(".")[0]
        return f"it belongs {f'under {table!r}' if table else 'at the top, above the first table'}"
    return suggestion(key, siblings)


def _table_for(value: Tree, kind: inspect.Type, where: str) -> inspect.StructType | None:
    tables = [option for option in _options(kind) if isinstance(option, inspect.StructType)]
    if not (tables and (tag_field := tables[0].tag_field)):
        return tables[0] if tables else None
    by_tag = {str(table.tag): table for table in tables}
    if tag_field not in value:
        raise InputError(f"{where[:-1]} needs the key {tag_field!r}: one of {', '.join(by_tag)}")
    if (tag := str(value[tag_field])) not in by_tag:
        raise InputError(f"{where}{tag_field} cannot be {tag!r}; {suggestion(tag, by_tag)}")
    return by_tag[tag]


def _all_keys(kind: inspect.Type, where: str) -> Iterator[str]:
    """But those of tables that come in several kinds."""
    for option in _options(kind):
        if isinstance(option, inspect.VarTupleType):
            yield from _all_keys(option.item_type, where)
        if isinstance(option, inspect.StructType) and not option.tag_field:
            for field in option.fields:
                yield where + field.encode_name
                yield from _all_keys(field.type, f"{where}{field.encode_name}.")


def _options(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)

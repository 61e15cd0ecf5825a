"""A scenario file, with the command line's options laid over it."""

import tomllib
from argparse import Namespace
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import Path

from lightbin.cli.scenarios.keys import Tree, assign, read_value, validate
from lightbin.cli.scenarios.spec import Data, Spec
from lightbin.errors import InputError
from lightbin.protocol.limits import MIB

Setting = tuple[str, object]

_MAX_FILE_BYTES = MIB
_TOP_OPTIONS = ("seed", "peers", "budget", "tolerate", "transport", "strategy", "mechanism")
_GENERATING_KEYS = ("objects", "clusters", "flips")


def read_tree(options: Namespace) -> Tree:
    tree = _read_file(options.scenario) if options.scenario else {}
    tree = {"data": {}, "adversaries": [], "faults": []} | tree
    if options.data:
        for key in _GENERATING_KEYS:
            tree["data"].pop(key, None)
    for key, value in _settings(options):
        assign(tree, key, value)
    return tree


def spec_of(tree: Tree, settings: Iterable[Setting] = ()) -> Spec:
    tree = deepcopy(tree)
    for key, value in settings:
        assign(tree, key, value)
    return validate(tree, Spec)


def _read_file(path: Path) -> Tree:
    """Paths in it are relative to it."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_FILE_BYTES // MIB} MiB")
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        spec = validate(tree, Spec)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    if not tree:
        raise InputError(f"{path} sets nothing")
    if spec.data.file is not None:
        assign(tree, "data.file", str(path.parent / spec.data.file))
    for number, part in enumerate(spec.adversaries, 1):
        assign(tree, f"adversaries.{number}.folder", str(path.parent / part.folder))
    return tree


def _settings(options: Namespace) -> Iterator[Setting]:
    given = {name: value for name, value in vars(options).items() if value is not None}
    for name in (*_TOP_OPTIONS, "constants", "allow_broken_adversaries"):
        if name in given:
            yield name.replace("_", "-"), given[name]
    if options.data:
        yield "data.file", str(options.data)
    for name in given.keys() & Data.__struct_fields__:
        # A switch that is absent is false, but `--no-comments` says so on purpose.
        if given[name] is not False or name == "comments":
            yield f"data.{name.replace('_', '-')}", given[name]
    if options.byzantine:
        yield "adversaries", [{"name": name, "count": count} for name, count in options.byzantine]
    for name, text in options.constant:
        yield f"constant.{name}", text
    for key, text in options.set:
        yield key, read_value(text)

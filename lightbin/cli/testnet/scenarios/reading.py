"""A scenario file, with the command line's options laid over it."""

import tomllib
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path

from lightbin.cli.testnet.scenarios.keys import Tree, assign, validate
from lightbin.cli.testnet.scenarios.options import ScenarioOptions
from lightbin.cli.testnet.scenarios.spec import Spec
from lightbin.errors import InputError
from lightbin.protocol.limits import MIB

Setting = tuple[str, object]

_MAX_FILE_BYTES = MIB


def read_tree(path: Path | None, options: ScenarioOptions) -> Tree:
    tree = _read_file(path) if path else {}
    tree = {"data": {}, "adversaries": [], "faults": []} | tree
    if options.data:
        for key in vars(options.generator):
            tree["data"].pop(key, None)
    for key, value in options.overrides():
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

"""Which host each player runs on, and which files a host needs for users' own adversaries."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lightbin.errors import InputError
from lightbin.protocol.limits import MIB
from lightbin.testnet.scenario.roles import Part
from lightbin.testnet.scenario.scenario import Scenario

MAX_UPLOAD_BYTES = 256 * MIB
MAX_UPLOAD_FILES = 50_000

_SCRIPT_SUFFIXES = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".lua"}


def place_players(scenario: Scenario, hosts: int) -> list[list[int]]:
    """By host, as evenly as can be. Users' own adversaries share folders, so the first has all."""
    parts = scenario.placement.parts
    together = [player for player, part in parts.items() if part.is_users_own]
    shares = [together, *([] for _ in range(hosts - 1))]
    for player in sorted(set(range(scenario.peers)).difference(together)):
        min(shares, key=len).append(player)
    return [share for share in shares if share]


def adversary_files(scenario: Scenario) -> list[Path]:
    """Never a whole working folder unasked, which may be a user's home."""
    files: set[Path] = set()
    size = 0
    for part in filter(lambda part: part.is_users_own, scenario.parts):
        for file in (file for path in _paths_needed(part) for file in _files_at(path)):
            size += 0 if file in files else file.stat().st_size
            files.add(file)
            if size > MAX_UPLOAD_BYTES or len(files) > MAX_UPLOAD_FILES:
                raise InputError(
                    f"{part.name} needs over {MAX_UPLOAD_BYTES // MIB} MiB or {MAX_UPLOAD_FILES:,} "
                    "files: install it on the workers, and name it by an absolute path"
                )
    return sorted(files)


def _paths_needed(part: Part) -> Iterator[Path]:
    folder = Path(os.path.abspath(part.folder))
    for name in part.files:
        if not (folder / name).exists():
            raise InputError(f"there is no {folder / name}, which {part.name} lists in its files")
        yield Path(os.path.abspath(folder / name))
    for word in _words(part.name):
        path = Path(os.path.abspath(folder / word))
        if os.path.isabs(word) or folder.is_relative_to(path) or not os.path.exists(path):
            continue
        yield path
        # What it may import.
        if path.suffix in _SCRIPT_SUFFIXES:
            yield from filter(Path.is_file, path.parent.glob(f"*{path.suffix}"))


def _words(name: str) -> Iterator[str]:
    kind, _, argument = name.partition("=")
    if kind == "python":
        yield argument.replace(".py:", ".py\0").partition("\0")[0]
        return
    words = shlex.shlex(argument, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):
        yield from words


def _files_at(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])

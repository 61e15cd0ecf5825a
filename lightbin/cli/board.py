"""`lightbin board`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lightbin.cli.terminal import EXIT_OK, say
from lightbin.errors import InputError
from lightbin.protocol.moves import read_move
from lightbin.testnet.folder import BOARD_FILE
from lightbin.testnet.post_json import PostJson
from lightbin.testnet.spreadsheet import csv_lines
from lightbin.testnet.verify import verify_board
from lightbin.testnet.wording import counted, listing, suggestion

Post = dict[str, Any]

_COLUMNS = ("round", "sealed_in", "phase", "player", "type")


def board(options: Namespace) -> int:
    posts = (
        post
        for post in _sealed_posts(options.folder / BOARD_FILE, options.player)
        if options.round in (None, post["round"])
    )
    match options.format:
        case "json":
            for post in posts:
                print(json.dumps(post))
        case "csv":
            rows = ([*map(post.get, _COLUMNS), *item] for post in posts for item in _items(post))
            for line in csv_lines([*_COLUMNS, "key", "value"], rows):
                print(line)
        case _:
            for post in posts:
                head = "{round:>3} {phase:<9}{player:<12} {type:<8}".format(**post)
                late = f" (late: sealed in {post['sealed_in']})" * (
                    post["sealed_in"] > post["round"]
                )
                say(f"{head}{_gist(post)}{late}".rstrip())
    return EXIT_OK


def _sealed_posts(path: Path, player: str | None) -> Iterator[Post]:
    verified = verify_board(path)
    group, phases = verified.public.group, verified.public.phases
    names, codec = [member.name for member in group.members], PostJson(group)
    if player is not None and player not in names:
        raise InputError(f"there is no peer {player!r}; {suggestion(player, names)}")
    for sealed in verified.ledger.rounds:
        for entry in sealed.entries:
            if player in (None, names[entry.author]):
                post = codec.write(
                    entry.author, entry.round, phases[entry.round], read_move(entry.body)
                )
                yield {**post, "sealed_in": sealed.number}


def _items(post: Post) -> list[tuple[str | None, object]]:
    """A row for each opinion, edge or field."""
    if post["type"] == "report":
        items = list(zip(post["objects"], post.get("grades") or post["values"], strict=False))
    else:
        fields = {key: value for key, value in post.items() if key not in _COLUMNS}
        items = list(post.get("edges", post.get("by_topic", fields)).items())
    return items or [(None, None)]


def _gist(post: Post) -> str:
    match post["type"]:
        case "join":
            return f"budget {post['budget']}"
        case "reveal":
            return f"{post['link']:.16}"
        case "report":
            return f"{counted(len(post['objects']), 'object')}, {post['values'].count(1)} liked"
        case "trust":
            return listing(list(post["edges"]))
    return ""

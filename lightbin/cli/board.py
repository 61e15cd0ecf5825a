"""`lightbin board`."""

import json
from argparse import Namespace

from lightbin.cli.terminal import EXIT_OK, say
from lightbin.node.store.export import Post, sealed_posts
from lightbin.spreadsheet import csv_lines
from lightbin.testnet.results.folder import BOARD_FILE
from lightbin.wording import counted, listing

_COLUMNS = ("epoch", "round", "sealed_in", "phase", "player", "type")
_HEAD = "epoch {epoch:<2} round {round:<3}{phase:<9}{player:<12} {type:<9}"


def board(options: Namespace) -> int:
    posts = (
        post
        for post in sealed_posts(options.folder / BOARD_FILE, options.player)
        if options.round in (None, post["round"]) and options.epoch in (None, post["epoch"])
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
                is_late = post["sealed_in"] > post["round"]
                remark = f" (late: sealed in {post['sealed_in']})" if is_late else ""
                say(f"{_HEAD.format(**post)}{_gist(post)}{remark}".rstrip())
    return EXIT_OK


def _items(post: Post) -> list[tuple[str | None, object]]:
    """A row for each opinion, edge or field."""
    if post["type"] == "report":
        items = list(zip(post["objects"], post.get("grades") or post["values"], strict=False))
    else:
        fields = {key: value for key, value in post.items() if key not in _COLUMNS}
        nested = (value for value in fields.values() if isinstance(value, dict))
        items = list(next(nested, fields).items())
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
    return " ".join(f"{key}={value!s:.40}" for key, value in _items(post) if key)

"""`lightbin board` and `verify`, on a node's home or a testnet's results."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

import lightbin
from lightbin.cli.output import echo, echo_fields
from lightbin.cli.parameters import Name, WholeNumber, option
from lightbin.errors import InputError, LightbinError
from lightbin.spreadsheet import csv_lines
from lightbin.wording import counted, listing

if TYPE_CHECKING:
    from lightbin.node.store.export import JsonPost

_COLUMNS = ("epoch", "round", "sealed_in", "phase", "player", "type")
_HEAD = "epoch {epoch:<2} round {round:<3}{phase:<9}{player:<12} {type:<9}"

_BoardFolder = Annotated[Path, option("a run's results, or a node's home", name="DIR")]
_Number = WholeNumber | None
_Format = Literal["text", "csv", "json"]


class _ReportedPeer(msgspec.Struct):
    player: str
    honest: bool
    board_hash: str | None
    seed: str | None


class _RunSummary(msgspec.Struct):
    peers: list[_ReportedPeer]


def board(
    folder: _BoardFolder,
    /,
    *,
    player: Annotated[Name | None, option("only this author's")] = None,
    epoch: Annotated[_Number, option("only those of this epoch")] = None,
    round_: Annotated[_Number, option("only those made for this round")] = None,
    format_: Annotated[_Format, option("json has a post on each line")] = "text",
) -> None:
    from lightbin.node.store.export import sealed_posts

    posts = (
        post
        for post in sealed_posts(lightbin.Home(folder).board_file, player)
        if round_ in (None, post["round"]) and epoch in (None, post["epoch"])
    )
    match format_:
        case "json":
            for post in posts:
                print(json.dumps(post))
        case "csv":
            rows = ([*map(post.get, _COLUMNS), *item] for post in posts for item in _items(post))
            for line in csv_lines([*_COLUMNS, "key", "value"], rows):
                print(line)
        case "text":
            for post in posts:
                is_late = post["sealed_in"] > post["round"]
                remark = f" (late: sealed in {post['sealed_in']})" if is_late else ""
                echo(f"{_HEAD.format(**post)}{_describe(post)}{remark}".rstrip())


def verify(folder: _BoardFolder, /) -> None:
    from lightbin.node.store.verify import verify_board

    home = lightbin.Home(folder)
    verified = verify_board(path := home.board_file)
    group, ledger, randomness = verified.group, verified.ledger, verified.randomness
    progress = counted(verified.rounds, "round")
    # A testnet's board is complete, but a living group's may stand anywhere.
    if not (verified.is_finished or home.key_file.exists()):
        raise LightbinError(f"{path} is sound as far as it goes, but ends after {progress}")
    since = f", checked from the checkpoint of epoch {verified.first_epoch}"
    epochs = f"{verified.epochs} ended{since if verified.first_epoch else ''}"
    rows = [("Group", group.id.hex()), ("Epochs", epochs)]
    if verified.is_finished and (seeds := randomness.beacon.seeds):
        if (summary := folder / "summary.json").exists():
            _check_summary(summary, verified.board_hash, seeds[0].hex())
        sizes = f"{progress}, {len(ledger.chain)} blocks, {len(ledger.posts)} posts"
        rows += [
            ("Board", f"{verified.board_hash} ({sizes})"),
            ("Leaders", listing([group.name(leader) for leader in randomness.election.leaders])),
            ("Seed", f"{seeds[0].hex()} (the first of {len(seeds)})"),
        ]
    elif verified.rounds:
        rows.append(("Under way", progress))
    echo_fields(*rows, ("Verdict", f"every link and all {verified.signatures:,} signatures hold"))


def _check_summary(path: Path, board_hash: str | None, seed: str) -> None:
    try:
        peers = msgspec.json.decode(path.read_bytes(), type=_RunSummary).peers
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    for peer in peers:
        if peer.honest and peer.board_hash and (peer.board_hash, peer.seed) != (board_hash, seed):
            raise LightbinError(
                f"{path}: {peer.player} reported another board or seed than this one"
            )


def _items(post: JsonPost) -> list[tuple[str | None, object]]:
    """A row for each opinion, edge or field."""
    if post["type"] == "report":
        items = list(zip(post["objects"], post.get("grades") or post["values"], strict=False))
    else:
        fields = {key: value for key, value in post.items() if key not in _COLUMNS}
        nested = (value for value in fields.values() if isinstance(value, dict))
        items = list(next(nested, fields).items())
    return items or [(None, None)]


def _describe(post: JsonPost) -> str:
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

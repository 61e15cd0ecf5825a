"""`lightbin verify`."""

from argparse import Namespace
from pathlib import Path

import msgspec

from lightbin.cli.terminal import EXIT_OK, say_rows
from lightbin.errors import InputError
from lightbin.node.home.home import Home
from lightbin.node.store.verify import BoardFault, VerifiedBoard, verify_board
from lightbin.testnet.results.folder import BOARD_FILE, SUMMARY_FILE
from lightbin.wording import listing


class _Claim(msgspec.Struct):
    player: str
    honest: bool
    board_hash: str | None
    seed: str | None


class _Summary(msgspec.Struct):
    peers: list[_Claim]


def verify(options: Namespace) -> int:
    path = options.folder / BOARD_FILE
    board = verify_board(path)
    public, ledger = board.public, board.ledger
    progress = f"{public.round} of the run's {len(public.phases)} rounds"
    # A testnet's board is complete, but a living group's may stand anywhere.
    if not (public.finished or Home(options.folder).key_file.exists()):
        raise BoardFault(f"{path} is sound as far as it goes, but ends after {progress}")
    rows = [("Group", public.group.id.hex()), ("Epochs", f"{board.epochs} ended")]
    if public.finished:
        if (options.folder / SUMMARY_FILE).exists():
            _compare_with_summary(board, options.folder / SUMMARY_FILE)
        seeds = public.beacon.seeds
        sizes = f"{public.round} rounds, {len(ledger.chain)} blocks, {len(ledger.posts)} posts"
        rows += [
            ("Board", f"{board.board_hash} ({sizes})"),
            ("Leaders", listing([public.group.name(leader) for leader in public.election.leaders])),
            ("Seed", f"{seeds[0].hex()} (the first of {len(seeds)})"),
        ]
    elif public.round:
        rows.append(("Under way", progress))
    say_rows([*rows, ("Verdict", f"every link and all {board.signatures:,} signatures hold")])
    return EXIT_OK


def _compare_with_summary(board: VerifiedBoard, path: Path) -> None:
    try:
        claims = msgspec.json.decode(path.read_bytes(), type=_Summary).peers
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    recomputed = (board.board_hash, board.public.beacon.seeds[0].hex())
    for claim in claims:
        if claim.honest and claim.board_hash and (claim.board_hash, claim.seed) != recomputed:
            raise BoardFault(f"{path}: {claim.player} reported another board or seed than this one")

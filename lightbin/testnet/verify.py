"""Re-checking a stored board from its bytes alone."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.store import BoardStore
from lightbin.protocol.board.blocks import SignedBlock, check_block
from lightbin.protocol.board.ledger import Ledger, Stored, rebuild_ledger
from lightbin.protocol.board.posts import Post, check_post
from lightbin.protocol.board.votes import Certificate, Vote, check_certificate, check_vote
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.group import Group
from lightbin.protocol.wire import Violation


class BoardFault(LightbinError):
    """The board is not one that the group signed."""


@dataclass(frozen=True)
class VerifiedBoard:
    ledger: Ledger
    public: PublicState
    """Recomputed from the sealed rounds, leaders and seeds included."""
    signatures: int

    @property
    def board_hash(self) -> str | None:
        return (
            self.ledger.rounds[self.public.round - 1].block_hash.hex()
            if self.public.round
            else None
        )


def verify_board(path: Path) -> VerifiedBoard:
    if not path.is_file():
        raise InputError(
            f"there is no {path}; only `lightbin testnet run` and `demo` store a board"
        )
    try:
        with closing(BoardStore(path, read_only=True)) as store:
            group = Group(store.genesis())
            stored = store.load(group)
        signatures = sum(_check_signatures(group, item) for item in stored)
        ledger = rebuild_ledger(group, stored)
    except Violation as violation:
        raise BoardFault(f"{path}: {violation}") from None
    except LightbinError as error:
        raise BoardFault(str(error)) from None
    public = PublicState(group)
    for sealed in ledger.rounds[: len(public.phases)]:
        public.absorb(sealed)
    return VerifiedBoard(ledger, public, signatures)


def _check_signatures(group: Group, item: Stored) -> int:
    try:
        match item:
            case Post(entry=entry):
                where = f"the post by {group.name(entry.author)} in round {entry.round}"
                check_post(group, item)
            case SignedBlock(block=block):
                where = f"block {block.height} (round {block.round})"
                check_block(group, item)
            case Vote():
                where = f"a vote in slot {item.slot}"
                check_vote(group, item)
            case Certificate():
                where = f"the certificate of slot {item.slot}"
                check_certificate(group, item, checked={})
    except Violation as violation:
        raise Violation(f"{where}: {violation}") from None
    return len(item.signatures) if isinstance(item, Certificate) else 1

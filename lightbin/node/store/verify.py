"""Re-checking a stored board from its bytes alone."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.store.board import BoardStore
from lightbin.protocol.board.blocks import SignedBlock, check_block
from lightbin.protocol.board.ledger import Ledger, Stored
from lightbin.protocol.board.posts import Post, check_post
from lightbin.protocol.board.votes import Certificate, Vote, check_certificate, check_vote
from lightbin.protocol.charter.schedule import Blob
from lightbin.protocol.election.randomness import Randomness
from lightbin.protocol.group import Group
from lightbin.protocol.history import FoldedEpoch
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import Violation


class BoardFault(LightbinError):
    """The board is not one that the group signed."""


@dataclass(frozen=True)
class VerifiedBoard:
    """`group`, `ledger` and `randomness` are of the latest epoch that has a run."""

    group: Group
    ledger: Ledger
    randomness: Randomness
    """Recomputed from the sealed rounds."""
    rounds: int
    is_finished: bool
    """Whether the run has ended, or is a stream at rest."""
    board_hash: str | None
    signatures: int
    epochs: int
    """How many have ended."""
    first_epoch: int
    """The oldest that was checked. Those before it are deleted, or yet to be fetched."""


def verify_board(path: Path, public: PublicState | None = None) -> VerifiedBoard:
    """It is folded into `public`, if the caller has a new one for that."""
    if not path.is_file():
        raise InputError(f"there is no {path}; a home has one, as does a run on real processes")
    try:
        with closing(BoardStore(path, read_only=True)) as store, store.snapshot():
            return _verify_epochs(store, public)
    except Violation as violation:
        raise BoardFault(f"{path}: {violation}") from None
    except LightbinError as error:
        raise BoardFault(str(error)) from None


def with_scoring(
    store: BoardStore, epochs: Iterable[FoldedEpoch], public: PublicState | None = None
) -> Iterator[tuple[FoldedEpoch, PublicState | None]]:
    """A log that does not begin at the genesis has a public state only from its checkpoint on."""
    founding, offered, extent = (
        store.founding(),
        store.checkpoints().offered,
        store.history.extent(),
    )
    public = None if extent.recent.charter else public or PublicState(founding)
    for epoch in epochs:
        if offered and offered.scoring and offered.epoch == epoch.group.epoch:
            raw = public.checkpoint() if public else store.history.blob(offered.scoring) or b""
            sealers = [epoch.group.members[member].key for member in epoch.group.sealers]
            is_true = (offered.start.anchor, offered.scoring) == (epoch.group.anchor, Blob.of(raw))
            if not (is_true and offered.is_certified_by(founding.id, sealers)):
                raise Violation(f"the checkpoint of epoch {offered.epoch} is not this log's")
            public = public or PublicState(founding, raw)
        if public:
            public.begin_epoch(epoch.group)
            for block in epoch.blocks:
                public.absorb(block)
        yield epoch, public


def _verify_epochs(store: BoardStore, fold: PublicState | None) -> VerifiedBoard:
    founding, extent, signatures, latest = store.founding(), store.history.extent(), 0, None
    if extent.awaits_pin:
        raise Violation("the node has yet to fetch the checkpoint that its invite names")
    app_posts, unknown = extent.recent.app_posts, PublicState(founding).agenda

    def load_checked(group: Group) -> list[Stored]:
        nonlocal signatures
        stored = store.load(group)
        signatures += sum(_check_signatures(group, item) for item in stored)
        return stored

    for epoch, public in with_scoring(store, store.epochs(founding, load_checked), fold):
        app_posts += store.check_derived(epoch, app_posts)
        agenda = public.agenda if public else unknown
        if not latest or agenda.round > 1 or latest[2].round <= 1:
            latest = epoch.group, epoch.ledger, agenda
    store.check_tables()
    if rival := store.forks().rival:
        raise Violation(f"the group has forked: another log was sealed in epoch {rival.epoch}")
    assert latest
    group, ledger, agenda = latest
    board_hash = ledger.rounds[agenda.round - 1].block_hash.hex() if agenda.round else None
    run = agenda.randomness, agenda.round, agenda.phase is Phase.IDLE, board_hash
    return VerifiedBoard(group, ledger, *run, signatures, epoch.group.epoch, extent.recent.epoch)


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

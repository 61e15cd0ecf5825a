"""All that a stored board has sealed, as JSON values."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from lightbin.errors import InputError
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import BoardFault
from lightbin.post_json import PostJson
from lightbin.protocol.charter.acts import read_acts
from lightbin.protocol.epoch import PublicState, schedule_of
from lightbin.protocol.history import FoldedEpoch, fold_epochs
from lightbin.protocol.moves import read_move
from lightbin.protocol.scoring.adaptive.carryover import NO_CARRYOVER
from lightbin.protocol.versions import RULES
from lightbin.protocol.wire import Violation
from lightbin.wording import suggestion

Post = dict[str, Any]


def sealed_posts(path: Path, player: str | None = None) -> Iterator[Post]:
    if not path.is_file():
        raise InputError(f"there is no {path}: give the folder of a testnet, or a node's home")
    names: dict[str, None] = {}
    past = NO_CARRYOVER
    try:
        with closing(BoardStore(path, read_only=True)) as store:
            for epoch in fold_epochs(store.founding(), store.load, schedule_of):
                names |= dict.fromkeys(member.name for member in epoch.group.members)
                public = PublicState.of(epoch.group, epoch.run, past)
                yield from (p for p in _posts_of(epoch, public) if player in (None, p["player"]))
                # The next run numbers its objects from those that this one hands down.
                if epoch.charter.run and epoch.charter.last_block:
                    for sealed in epoch.ledger.rounds[: len(public.phases)]:
                        public.absorb(sealed)
                    past = public.past()
    except Violation as violation:
        raise BoardFault(f"{path}: {violation}") from None
    if player is not None and player not in names:
        raise InputError(f"there is no peer {player!r}; {suggestion(player, names)}")


def _posts_of(epoch: FoldedEpoch, public: PublicState) -> Iterator[Post]:
    group, json = epoch.group, PostJson(epoch.group, public.objects)
    for signed in epoch.ledger.chain:
        block = signed.block
        where = {"epoch": group.epoch, "sealed_in": block.round}
        for entry in (epoch.ledger.posts[name].entry for name in block.posts):
            phase, move = public.phases[entry.round], read_move(entry.body)
            yield json.write(entry.author, entry.round, phase, move) | where
        for note in block.notes:
            head = {"player": group.name(note.author), "round": block.round, "phase": "note"}
            for act in (queued.act for queued in read_acts(note.body, RULES[block.version])):
                fields = msgspec.to_builtins(msgspec.structs.asdict(act))
                yield {"type": act.__struct_config__.tag, **head, "fields": fields, **where}

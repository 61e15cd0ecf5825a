"""All that a stored board has sealed, as JSON values."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from lightbin.errors import InputError
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import BoardFault, with_scoring
from lightbin.post_json import PostJson
from lightbin.protocol.charter.acts import read_acts
from lightbin.protocol.history import FoldedEpoch
from lightbin.protocol.moves import read_move
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import Violation
from lightbin.wording import suggestion

JsonPost = dict[str, Any]


def sealed_posts(path: Path, player: str | None = None) -> Iterator[JsonPost]:
    if not path.is_file():
        raise InputError(f"there is no {path}: give the folder of a testnet, or a node's home")
    names: dict[str, None] = {}
    try:
        with closing(BoardStore(path, read_only=True)) as store:
            for epoch, public in with_scoring(store, store.epochs(store.founding())):
                names |= dict.fromkeys(member.name for member in epoch.group.members)
                yield from (p for p in _posts_of(epoch, public) if player in (None, p["player"]))
    except Violation as violation:
        raise BoardFault(f"{path}: {violation}") from None
    if player is not None and player not in names:
        raise InputError(f"there is no peer {player!r}; {suggestion(player, names)}")


def _posts_of(epoch: FoldedEpoch, public: PublicState | None) -> Iterator[JsonPost]:
    group, names = epoch.group, epoch.charter.objects.names
    if public and public.version_1:
        numbering = public.version_1.numbering(public.agenda.randomness.beacon.seeds)
        names = {old: names[number] for old, number in numbering.items() if number in names}
    # Without scoring's state, only the moves themselves tell what a round was for.
    phases = [*public.agenda.phases, public.agenda.phase] if public else [Phase.WORK]
    json = PostJson(group, names)
    for signed in epoch.ledger.chain:
        block = signed.block
        where = {"epoch": group.epoch, "sealed_in": block.round}
        for entry in (epoch.ledger.posts[name].entry for name in block.posts):
            phase, move = phases[min(entry.round, len(phases) - 1)], read_move(entry.body)
            yield json.write(entry.author, entry.round, phase, move) | where
        for note in block.notes:
            head = {"player": group.name(note.author), "round": block.round, "phase": "note"}
            for act in (queued.act for queued in read_acts(note.body, block.version)):
                fields = msgspec.to_builtins(msgspec.structs.asdict(act))
                yield {"type": act.__struct_config__.tag, **head, "fields": fields, **where}

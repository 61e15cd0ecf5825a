"""The public state at a node: folded from the board, and saved as epochs end."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.msgpack import decode

from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal
from lightbin.node.store.journal_format import place_of
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.scoring.adaptive.survey import Changes
from lightbin.protocol.scoring.adaptive.tables import Entry
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import encode

log = logging.getLogger("lightbin")

# An epoch without rounds is quick to fold again, and whoever can end one must not cost much.
_MOST_UNSAVED_EPOCHS = 16


class _Checkpoint(Struct, array_like=True):
    epoch: int
    anchor: bytes
    """Of the epoch that follows."""
    changed_at: int
    public: bytes


class Replay:
    def __init__(self, founding: Group, store: BoardStore, journal: Journal, epoch: int) -> None:
        """From the journal's checkpoint, if the board has that in the epochs up to this one."""
        self._journal = journal
        saved = decode(raw, type=_Checkpoint) if (raw := journal.checkpoint()) else None
        if saved and not (saved.epoch <= epoch and store.anchor(saved.epoch) == saved.anchor):
            journal.drop_checkpoint()
            saved = None
        self.public = PublicState(founding, saved.public if saved else None)
        self.next_epoch = saved.epoch if saved else 0
        """The first that it has not been through."""
        self.changed: dict[int, int] = {}
        """Where on the board objects have settled or been reported on, since the checkpoint."""
        self.changed_at = saved.changed_at if saved else -1
        """The last place at which any has, or at which trust has changed."""
        self.names = journal.members()
        self._unsaved_epochs = 0
        self._unsaved_reports: dict[int, bytes] = {}

    @property
    def place(self) -> int:
        return place_of(self.public.group.epoch, self.public.height)

    @property
    def is_checkpoint_due(self) -> bool:
        agenda = self.public.agenda
        # The paper's strategy has to replay its run for whoever comes late.
        is_worth_it = bool(agenda.round) or self._unsaved_epochs >= _MOST_UNSAVED_EPOCHS
        return agenda.is_over and is_worth_it and not self.public.group.paper

    def begin_epoch(self, group: Group) -> None:
        self.public.begin_epoch(group)
        self._unsaved_epochs += 1

    def absorb(self, block: SealedBlock) -> list[int]:
        """Returns the objects that have changed."""
        public = self.public
        changes = public.absorb(block)
        if block.ends:
            self.next_epoch = public.group.epoch + 1
        if not changes:
            return []
        if new := {m.serial: m.name for m in public.group.members if m.serial not in self.names}:
            self._journal.keep_members(new)
            self.names |= new
        self._archive(changes)
        self.changed |= dict.fromkeys(changes.objects, self.place)
        if changes.objects or (block.ends and public.agenda.randomness.beacon.seeds):
            self.changed_at = self.place
        return changes.objects

    def save(self, anchor: bytes) -> None:
        saved = _Checkpoint(self.next_epoch, anchor, self.changed_at, self.public.checkpoint())
        self._journal.keep_checkpoint(encode(saved), self._unsaved_reports)
        self.changed, self._unsaved_reports, self._unsaved_epochs = {}, {}, 0

    def reports_on(self, numbers: Sequence[int]) -> Iterator[Entry]:
        """On objects that have left the window."""
        for number, words in self._last_words(numbers).items():
            yield from ((member, number, *word) for member, word in words.items())

    def _last_words(self, numbers: Sequence[int]) -> dict[int, dict[int, tuple[int, int, int]]]:
        """For each object and member: the grade, kind and round of its latest report."""
        stored, unsaved = self._journal.reports(numbers), self._unsaved_reports
        return {n: decode(raw) if (raw := unsaved.get(n) or stored.get(n)) else {} for n in numbers}

    def _archive(self, changes: Changes) -> None:
        for numbers, entries in changes.evicted:
            parts = np.split(entries, entries[:, 1].searchsorted(numbers[1:]))
            for number, part in zip(numbers.tolist(), parts, strict=True):
                self._unsaved_reports[number] = encode({r[0]: r[2:] for r in part.tolist()})
        words = self._last_words(list({entry[1] for entry in changes.late})) if changes.late else {}
        for member, number, grade, kind, round_ in changes.late:
            words[number][member] = grade, kind, round_
        self._unsaved_reports |= {number: encode(each) for number, each in words.items()}

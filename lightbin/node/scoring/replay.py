"""The public state at a node: folded from the board, and saved as epochs end."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.msgpack import decode

from lightbin.node.driver.epochs import load_epoch
from lightbin.node.scoring.archive import ReportArchive
from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal
from lightbin.node.store.journal_format import place_of
from lightbin.protocol.checkpoints.catch_up import LEAST_EPOCHS_SKIPPED
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.scoring.adaptive.survey import Changes
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import encode

# An epoch without rounds is quick to fold again, and whoever can end one must not cost much.
_MOST_UNSAVED_EPOCHS = 16


class _SavedReplay(Struct, array_like=True):
    epoch: int = 0
    anchor: bytes = b""
    """Of that epoch, which is about to begin."""
    changed_at: int = -1
    public: bytes = b""
    skipped_to: int = 0
    """The archive lacks the reports of some epochs before this one."""


class Replay:
    def __init__(self, founding: Group, store: BoardStore, journal: Journal, epoch: int) -> None:
        """From the journal if the board has what that says, or from a checkpoint that is ahead."""
        self._founding = founding
        self._store = store
        self._journal = journal
        with store.snapshot():
            saved = self._own_start(epoch)
            shared = self._shared_start(saved)
        if shared:
            with journal.transaction(synced=False):
                if not saved.skipped_to:
                    journal.keep_skipped(encode(saved))
                journal.keep_checkpoint(encode(shared))
        self.has_skipped, saved = bool(shared), shared or saved
        self.public = PublicState(founding, saved.public)
        self.next_epoch = saved.epoch
        """The first that it has not been through."""
        self.skipped_to = saved.skipped_to
        self.changed: dict[int, int] = {}
        """Where on the board objects have settled or been reported on, since the last save."""
        self.changed_at = saved.changed_at
        """The last place at which any has, or at which trust has changed."""
        self.names = journal.members()
        self.archive = ReportArchive(journal)
        self._unsaved_epochs = 0
        self.learn_names(self.public.names)

    @property
    def place(self) -> int:
        return place_of(self.public.group.epoch, self.public.height)

    @property
    def is_save_due(self) -> bool:
        public = self.public
        is_worth_it = public.agenda.round or self._unsaved_epochs >= _MOST_UNSAVED_EPOCHS
        # The paper's strategy has to replay its run for whoever comes late.
        return (
            bool(public.agenda.is_over and (is_worth_it or public.forgetting))
            and not public.group.paper
        )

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
        self.learn_names(public.names)
        self.archive.take(changes)
        self.changed |= dict.fromkeys(changes.objects, self.place)
        if changes.objects or (block.ends and public.agenda.randomness.beacon.seeds):
            self.changed_at = self.place
        return changes.objects

    def save(self, anchor: bytes) -> None:
        parts = self.changed_at, self.public.checkpoint(), self.skipped_to
        self._journal.keep_checkpoint(encode(_SavedReplay(self.next_epoch, anchor, *parts)))
        self.archive.save()
        self.changed, self._unsaved_epochs = {}, 0

    def learn_names(self, names: dict[int, str]) -> None:
        if new := {serial: name for serial, name in names.items() if serial not in self.names}:
            self._journal.keep_members(new)
            self.names |= new

    def skipped_epochs(self) -> Iterator[tuple[list[Changes], dict[int, str]]]:
        """What each did, and its members. It shares no state, so it can run on another thread."""
        store, saved = self._store, _read(self._journal.skipped())
        if saved.epoch < store.history.extent().oldest.epoch:
            return
        public = PublicState(self._founding, saved.public)
        for number in store.recorded_epochs(saved.epoch - 1, self.skipped_to):
            epoch = load_epoch(store, self._founding, number)
            public.begin_epoch(epoch.group)
            yield list(filter(None, map(public.absorb, epoch.blocks))), public.names

    def note_nothing_is_skipped(self) -> None:
        with self._journal.transaction(synced=False):
            saved = _read(self._journal.checkpoint())
            self.skipped_to = saved.skipped_to = 0
            self._journal.keep_checkpoint(encode(saved))
            self._journal.keep_skipped(b"")
            self.archive.save()

    def _own_start(self, epoch: int) -> _SavedReplay:
        saved = _read(self._journal.checkpoint())
        anchor = self._store.anchor(saved.epoch) if 0 < saved.epoch <= epoch else None
        if saved.epoch > epoch or anchor not in (None, saved.anchor):
            self._journal.drop_checkpoint()
            return _SavedReplay()
        return saved

    def _shared_start(self, own: _SavedReplay) -> _SavedReplay | None:
        history = self._store.history
        if not ((offered := history.checkpoints().offered) and offered.scoring):
            return None
        lacks_log = own.epoch < history.extent().recent.epoch
        if offered.epoch < own.epoch + (1 if lacks_log else LEAST_EPOCHS_SKIPPED):
            return None
        public, place = history.blob(offered.scoring), place_of(offered.epoch - 1)
        return (
            _SavedReplay(offered.epoch, offered.start.anchor, place, public, offered.epoch)
            if public
            else None
        )


def _read(raw: bytes) -> _SavedReplay:
    return decode(raw, type=_SavedReplay) if raw else _SavedReplay()

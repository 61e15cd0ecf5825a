"""At which epochs the group takes a checkpoint, and from which one on it keeps its history.

All of it follows from the log, so every peer takes the same checkpoints.
"""

from typing import Self

from msgspec import Struct

from lightbin.crypto.hashing import digest
from lightbin.protocol.charter.inputs import Aged
from lightbin.protocol.limits import KIB
from lightbin.protocol.wire import Count, Hash, Record

EPOCHS_A_CHECKPOINT = 4
EPOCH_BYTES = 64 * KIB
"""Folding an epoch again costs about as much as reading this much of a charter."""

_STEPS_IN_HISTORY = 8
_LEAST_STEP = 2


class Blob(Record, frozen=True):
    """The name of some bytes that are stored and fetched apart."""

    digest: Hash
    size: Count

    @classmethod
    def of(cls, raw: bytes) -> Self:
        return cls(digest("blob", raw), len(raw))


class EpochStart(Record, frozen=True):
    """A place from which the log can be folded."""

    epoch: Count
    anchor: bytes
    app_posts: Count
    """How many were sealed before it."""
    charter: Blob | None
    """The genesis needs none."""


GENESIS = EpochStart(0, b"", 0, None)


class Schedule(Struct, array_like=True):
    kept: EpochStart = GENESIS
    """What came before it is to be deleted."""
    cuts: list[EpochStart] = []
    """The later places at which history will be cut."""
    seated: tuple[int, bytes] = (0, b"")
    """The first epoch of the present sealers, and its anchor."""
    work: int = 0
    """In bytes: what folding the log since the last checkpoint would cost."""
    charter_bytes: int = 0
    is_due: bool = False
    is_cut: bool = False
    """These two are for the epoch that is about to begin."""

    @property
    def places(self) -> tuple[EpochStart, ...]:
        return self.kept, *self.cuts

    def plan(self, epoch: int, keep_epochs: int, *, has_new_seats: bool) -> Aged | None:
        """For an epoch that is about to begin. Returns what scoring has to know."""
        self.work += EPOCH_BYTES
        step = max(keep_epochs // _STEPS_IN_HISTORY, _LEAST_STEP)
        self.cuts = self.cuts if keep_epochs else []
        self.is_cut = bool(keep_epochs) and (not self.cuts or epoch >= self.cuts[-1].epoch + step)
        # Whoever can end epochs cheaply must not make everyone write a large charter each time.
        is_worth_it = epoch % EPOCHS_A_CHECKPOINT == 0 and self.work >= self.charter_bytes
        self.is_due = self.is_cut or has_new_seats or is_worth_it
        if not self.is_cut:
            return None
        while self.cuts and epoch - self.cuts[0].epoch > keep_epochs - 2 * step:
            self.kept = self.cuts.pop(0)
        return Aged(epoch, self.kept.epoch)

    def note_checkpoint(self, start: EpochStart) -> None:
        assert start.charter
        self.cuts += [start] * self.is_cut
        self.work, self.charter_bytes = 0, start.charter.size
        self.is_due = self.is_cut = False

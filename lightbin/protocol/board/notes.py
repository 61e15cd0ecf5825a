"""Notes: what a member says outside the rounds. Blocks carry them whole, as soon as they can.

An author numbers its notes from 0 in each epoch, and has one under way at a time. If it signs two
with one number, the first to be sealed counts.
"""

from collections.abc import Iterable, Mapping, Set
from typing import Annotated, NamedTuple

from msgspec import Meta

from lightbin.crypto.keys import Identity
from lightbin.protocol import limits
from lightbin.protocol.group import Group
from lightbin.protocol.versions import RULES, VERSION
from lightbin.protocol.wire import Count, Record, Signature, Violation

# What a note takes up beside its body, rounded up.
_OVERHEAD_BYTES = 128


class Note(Record, frozen=True, tag="note"):
    author: Count
    number: Count
    body: Annotated[bytes, Meta(max_length=limits.MAX_NOTE_BYTES)]
    signature: Signature

    @property
    def size(self) -> int:
        return len(self.body) + _OVERHEAD_BYTES


class NoteUsage(NamedTuple):
    """How much an author has had sealed in this epoch."""

    notes: int = 0
    size: int = 0


NoteUsages = Mapping[int, NoteUsage]


def sign_note(group: Group, identity: Identity, number: int, body: bytes) -> Note:
    author = group.member_with_key[identity.public_key]
    return Note(author, number, body, group.sign(identity, "note", number.to_bytes(8) + body))


def check_note(group: Group, note: Note) -> None:
    group.check_signature(note.author, "note", note.number.to_bytes(8) + note.body, note.signature)


def room_for(group: Group, author: int, usages: NoteUsages, version: int = VERSION) -> int:
    """The most bytes that the author's next note may hold. Below zero, its quota is spent."""
    used = usages.get(author, NoteUsage())
    if used.notes >= RULES[version].max_notes_per_epoch:
        return -1
    is_guest = author in group.guests
    quota = limits.MAX_GUEST_NOTE_BYTES_PER_EPOCH if is_guest else limits.MAX_NOTE_BYTES_PER_EPOCH
    return min(limits.MAX_NOTE_BYTES, quota - used.size - _OVERHEAD_BYTES)


def is_next(
    group: Group, note: Note, usages: NoteUsages, excluded: Set[int], version: int = VERSION
) -> bool:
    return (
        note.author not in excluded
        and note.number == usages.get(note.author, NoteUsage()).notes
        and len(note.body) <= room_for(group, note.author, usages, version)
    )


def usages_after(
    group: Group, notes: Iterable[Note], usages: NoteUsages, excluded: Set[int], version: int
) -> NoteUsages:
    after = dict(usages)
    for note in notes:
        # By the usage before the block, so that an author has one note in it at most.
        used = usages.get(note.author, NoteUsage())
        is_first = after.get(note.author, used) == used
        if not (is_first and is_next(group, note, usages, excluded, version)):
            raise Violation(f"note {note.number} by {note.author} is out of turn or over its quota")
        after[note.author] = NoteUsage(note.number + 1, used.size + note.size)
    return after

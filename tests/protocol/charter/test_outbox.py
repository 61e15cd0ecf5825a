"""Acts on their way into notes."""

import pytest

from lightbin import LightbinError
from lightbin.protocol import limits
from lightbin.protocol.charter.acts import Add, QueuedAct, Withdraw, read_acts
from lightbin.protocol.charter.outbox import Outbox, batches_of, pack_note, publications_of
from lightbin.protocol.versions import VERSION

NAMES = [f"{number:030}" for number in range(20_000)]


def test_many_names_are_split_into_few_acts_that_each_fit_a_note():
    additions = list(map(Add, batches_of(NAMES)))
    for acts in (additions, publications_of(dict.fromkeys(NAMES, -100))):
        assert (len(acts), [name for act in acts for name in act.objects]) == (3, NAMES)
        assert all(pack_note([QueuedAct(2**53 - 1, act)], limits.MAX_NOTE_BYTES) for act in acts)


def test_a_note_takes_the_first_acts_and_never_more_than_there_is_room_for():
    acts = [QueuedAct(nonce, Withdraw()) for nonce in range(limits.MAX_NOTE_ACTS + 1)]
    assert read_acts(pack_note(acts, limits.MAX_NOTE_BYTES), VERSION) == acts[:-1]
    assert all(len(pack_note(acts, room) or b"") <= room for room in range(300))


def test_a_full_outbox_refuses_more_and_loses_nothing():
    *stored, last, extra = (QueuedAct(n, Withdraw()) for n in range(limits.MAX_WAITING_ACTS + 1))
    outbox = Outbox(stored)
    outbox.add([last])
    with pytest.raises(LightbinError, match="can wait to be sealed"):
        outbox.add([extra])
    assert (outbox.take_unstored(), outbox.take_unstored()) == ([last], [])
    assert list(outbox.waiting.values()) == [*stored, last]

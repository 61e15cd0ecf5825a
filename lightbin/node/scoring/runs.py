"""Setting out a run for one peer: the public state, its notebook, and whom it pins or mutes.

All of this reads the disk or computes, so it is for a worker thread.
"""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from msgspec.msgpack import Decoder

from lightbin.crypto.stream import RandomStream
from lightbin.node.driver.epochs import Epoch, load_epoch
from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal, OpinionRecord
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.group import Group
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.carryover import NO_CARRYOVER, Carryover
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.scoring.strategy import Outcome, Player
from lightbin.protocol.script import Script, resume
from lightbin.protocol.wire import encode

_PAST = Decoder(Carryover)


@dataclass
class RunContext:
    """A peer's place in one run. One that is not a member sits after those who are."""

    epoch: Epoch
    public: PublicState
    me: int


class RunLoader:
    def __init__(
        self, founding: Group, store: BoardStore, journal: Journal, mechanism: Mechanism
    ) -> None:
        self.mechanism = mechanism
        self._founding = founding
        self._store = store
        self._journal = journal

    def load(self, number: int) -> Epoch:
        return load_epoch(self._store, self._founding, number)

    def seat(self, epoch: Epoch, serial: int | None) -> RunContext:
        """At the start of the run."""
        serials = [member.serial for member in epoch.group.members]
        me = serials.index(serial) if serial in serials else len(serials)
        past = self._past_before(epoch.number)
        public = epoch.public_state(past, observed=me == len(serials))
        return RunContext(epoch, public, me)

    def fast_forward(self, seat: RunContext) -> None:
        """To the last thing sealed. The seat is then good only to predict from."""
        open_entries, rounds = seat.epoch.open_entries, list(seat.epoch.rounds)
        for sealed in rounds[seat.public.round : len(seat.public.phases)]:
            seat.public.absorb(sealed)
        if seat.public.finished:
            self._journal.keep_past(seat.epoch.number, encode(seat.public.past()))
        elif open_entries == seat.epoch.open_entries:
            # Otherwise the loop has moved on meanwhile, and they may be in a round just absorbed.
            seat.public.glimpse(open_entries)

    def notebook(
        self, seat: RunContext, budget: int, live: Container[str], *, replaying: bool = False
    ) -> tuple[OwnProbes, dict[str, OpinionRecord]]:
        """If `replaying`, the run's own probes are left for its script to ask for again."""
        public, notebook = seat.public, OwnProbes(len(seat.public.objects), budget)
        opinions = self._journal.opinions(public.objects)
        paid = {name: o for name, o in opinions.items() if o.epoch == seat.epoch.number}
        for item, name in enumerate(public.objects):
            notebook.retired[item] = name not in live
            if (opinion := opinions.get(name)) is None or (replaying and name in paid):
                continue
            # An object that is scored again gets another chance of an opinion.
            has_passed = opinion.answered and (name in paid or item < public.first_new)
            notebook.probed[item] = bool(opinion.grade) or has_passed
            notebook.grades[item] = opinion.grade
            notebook.foreseen[item] = np.nan if opinion.foreseen is None else opinion.foreseen
        return notebook, paid

    def leanings(self, seat: RunContext) -> tuple[frozenset[int], frozenset[int]]:
        """The members that are pinned, and those that are muted."""
        leanings, members = self._journal.leanings(), seat.epoch.group.members
        pinned, muted = (
            frozenset(i for i, m in enumerate(members) if leanings.get(m.serial) == leaning)
            for leaning in ("pinned", "muted")
        )
        return pinned, muted

    def predict(self, seat: RunContext) -> Outcome:
        """From the opinions that the peer holds now, with no probe."""
        notebook, _ = self.notebook(seat, budget=0, live=())
        stream = RandomStream("no choices")
        player = Player(seat.me, notebook, stream, self.mechanism, _no_seed, *self.leanings(seat))
        outcome = resume(seat.public.strategy.predict(player), None)
        assert isinstance(outcome, Outcome)
        return outcome

    def _past_before(self, number: int) -> Carryover:
        latest, raw = self._journal.latest_past(number) or (-1, None)
        past = _PAST.decode(raw) if raw else NO_CARRYOVER
        for missed in self._store.epochs_that_scored(after=latest, before=number):
            epoch = self.load(missed)
            seat = RunContext(epoch, epoch.public_state(past), me=0)
            self.fast_forward(seat)
            past = seat.public.past()
        return past


def _no_seed() -> Script[None]:
    yield from ()

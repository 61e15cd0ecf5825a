"""One scoring run: the state that everyone derives from the log, and the part each peer plays."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Self, TypeVar

from lightbin.crypto.chains import HashChain
from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.board.schedule import Awaits, RoundWait, Schedule
from lightbin.protocol.charter.charter import RunRecord
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.election import Election, stage_count
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Join, Move, Present, Reveal, read_move
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.allowance import Allowance, LegacyAllowance
from lightbin.protocol.scoring.adaptive.carryover import NO_CARRYOVER, Carryover, hand_down, inherit
from lightbin.protocol.scoring.adaptive.player import Adaptive, adaptive_phases
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.scoring.paper.player import Paper
from lightbin.protocol.scoring.strategy import Outcome, Phase, Player, Strategy
from lightbin.protocol.script import Publish, Script

M = TypeVar("M", bound=Move)


def phases_of(group: Group) -> tuple[Phase, ...]:
    """What each round is for. It follows from the group alone, so no post can shift it."""
    scoring = _paper(group).phases if group.paper else adaptive_phases(group.timing.deals)
    return (Phase.JOIN, *[Phase.ELECTION] * stage_count(_electorate(group)), *scoring)


def schedule_of(group: Group) -> Schedule:
    timing = group.timing
    waits = dict.fromkeys(Phase, RoundWait(timing.short_round_ms / 1000))
    for phase, awaits in ((Phase.SAMPLE, Awaits.EVERYONE), (Phase.WORK, Awaits.ENROLLED)):
        waits[phase] = RoundWait(
            timing.work_round_ms / 1000, awaits if timing.patient else Awaits.PRESENT
        )
    return [waits[phase] for phase in phases_of(group)]


class PublicState:
    """A fold of the sealed rounds. It is the same at every peer, so a simulator keeps just one."""

    def __init__(
        self,
        group: Group,
        objects: Sequence[str] | None = None,
        past: Carryover = NO_CARRYOVER,
        *,
        observed: bool = False,
        legacy_dealing: bool = False,
    ) -> None:
        """`objects` are the new ones, by default those of the genesis. If `observed`, there is
        room for one more guest, who never posts. `legacy_dealing` is for runs that were stored
        under `LegacyAllowance`.
        """
        self.group = group
        self.objects = (*past.objects, *(group.terms.objects if objects is None else objects))
        """Those that earlier runs handed down, then the new."""
        self.first_new = len(past.objects)
        self.round = 0
        self.phases = phases_of(group)
        self.election = Election(_electorate(group))
        self.beacon = Beacon()
        allowance = LegacyAllowance if legacy_dealing else Allowance
        self.strategy: Strategy = (
            _paper(group) if group.paper else self._adaptive(past, observed, allowance)
        )
        self._first_scoring_round = len(self.phases) - len(self.strategy.phases)
        self._present: set[int] = set()
        self._seed_anchors: dict[int, bytes] = {}

    @classmethod
    def of(
        cls, group: Group, run: RunRecord | None, past: Carryover, *, observed: bool = False
    ) -> Self:
        objects, is_old = (run.objects, run.version == 1) if run else ((), False)
        return cls(group, objects, past, observed=observed, legacy_dealing=is_old)

    @property
    def phase(self) -> Phase:
        return self.phases[self.round]

    @property
    def finished(self) -> bool:
        return self.round == len(self.phases)

    @property
    def durations_s(self) -> list[float]:
        return [wait.duration_s for wait in schedule_of(self.group)]

    def absorb(self, sealed: SealedRound) -> None:
        # A seed deals from what was final before it could be known. Otherwise liars could see it,
        # and then choose their late reports or their presence to suit.
        self._draw_randomness([entry for entry in sealed.entries if entry.round == self.round])
        self._score(sealed.entries)
        if not self.group.timing.patient:
            self._present.clear()
        self._present.update(entry.author for entry in sealed.entries)
        self._present -= sealed.excluded
        self.round += 1

    def glimpse(self, entries: Iterable[Entry]) -> None:
        """Take what is sealed of the open round. After that, the state is good only to predict."""
        self._score(entries)

    def past(self) -> Carryover:
        """What a finished run hands down to the next."""
        if not isinstance(self.strategy, Adaptive):
            return NO_CARRYOVER
        stream = RandomStream("past", self.beacon.seeds[-1])
        return hand_down(self.strategy.survey, self.objects, self._serials(), stream)

    def _adaptive(self, past: Carryover, observed: bool, allowance: type[Allowance]) -> Adaptive:
        group, members = self.group, len(self.group.members)
        guests = [*group.guests, *[members] * observed]
        survey = ReportTable(
            members + observed, len(self.objects), guests, group.timing.deals, allowance
        )
        inherit(survey, past, self._serials())
        return Adaptive(survey, graded=group.scale is not None)

    def _serials(self) -> list[int]:
        return [member.serial for member in self.group.members]

    def _score(self, entries: Iterable[Entry]) -> None:
        # Scoring can use a late post, which an election cannot.
        for entry, move in _moves(entries):
            if entry.round >= self._first_scoring_round:
                self.strategy.take_move(entry.author, entry.round - self._first_scoring_round, move)
            elif entry.round == 0 and isinstance(move, Join):
                self.strategy.enrol(entry.author, move.budget)

    def _draw_randomness(self, punctual: Sequence[Entry]) -> None:
        match self.phase:
            case Phase.JOIN:
                joins = {a: j for a, j in _only(Join, punctual) if a not in self.group.guests}
                self.election.open({author: join.ballot_anchor for author, join in joins.items()})
                self._seed_anchors = {author: join.seed_anchor for author, join in joins.items()}
            case Phase.ELECTION:
                self.election.run_stage(_links(punctual))
                if self.election.finished:
                    self.beacon.appoint({m: self._seed_anchors[m] for m in self.election.leaders})
            case Phase.SEED:
                self.beacon.draw(_links(punctual))
                self.strategy.take_seed(self.beacon, sorted(self._present))


class Commitments:
    """A member's two hash chains. With these alone it can do its part for the shared randomness."""

    def __init__(self, phases: Sequence[Phase], me: int, secret: bytes) -> None:
        self._phases = phases
        self._chains = {
            phase: HashChain(digest(label, secret), me, phases.count(phase))
            for phase, label in ((Phase.ELECTION, "ballots"), (Phase.SEED, "seed shares"))
        }

    def join(self, budget: int) -> Join:
        return Join(self._chains[Phase.ELECTION].anchor, self._chains[Phase.SEED].anchor, budget)

    def reveal(self, round_number: int) -> Reveal:
        phase = self._phases[round_number]
        return Reveal(self._chains[phase].links[self._phases[:round_number].count(phase)])

    def idle_move(self, round_number: int) -> Move:
        """What a member posts that is online and does not score."""
        if round_number == 0:
            return self.join(budget=0)
        return (
            self.reveal(round_number) if self._phases[round_number] in self._chains else Present()
        )


def take_part(
    public: PublicState,
    me: int,
    secret: bytes,
    budget: int,
    mechanism: Mechanism,
    notebook: OwnProbes | None = None,
    pinned: Set[int] = frozenset(),
    muted: Set[int] = frozenset(),
) -> Script[Outcome]:
    """One peer's whole epoch. All of its private randomness comes from `secret`.

    `notebook` has the opinions that the peer holds already, if any.
    """
    commitments = Commitments(public.phases, me, secret)
    yield Publish(commitments.join(budget))
    while public.phase is Phase.ELECTION:
        is_standing = public.election.is_standing(me)
        yield Publish(commitments.reveal(public.round) if is_standing else Present())

    def draw_seed() -> Script[None]:
        yield Publish(commitments.reveal(public.round) if me in public.beacon.links else Present())

    notebook = notebook or OwnProbes(len(public.objects), budget)
    choices = RandomStream("private choices", secret)
    player = Player(me, notebook, choices, mechanism, draw_seed, pinned, muted)
    return (yield from public.strategy.play(player))


def _electorate(group: Group) -> int:
    return len(group.members) - len(group.guests)


def _paper(group: Group) -> Paper:
    assert group.paper
    return Paper(len(group.members), len(group.terms.objects), group.paper)


def _moves(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Move]]:
    """One at a time, since a move can take twenty times the memory of its bytes."""
    return ((entry, move) for entry in entries if (move := read_move(entry.body)))


def _only(kind: type[M], entries: Iterable[Entry]) -> Iterator[tuple[int, M]]:
    return ((entry.author, move) for entry, move in _moves(entries) if isinstance(move, kind))


def _links(entries: Iterable[Entry]) -> dict[int, bytes]:
    return {author: reveal.link for author, reveal in _only(Reveal, entries)}

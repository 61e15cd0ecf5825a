"""One scoring run: the state that everyone derives from the log, and the part each peer plays."""

from collections.abc import Mapping
from typing import TypeVar

from lightbin.crypto.chains import HashChain
from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.election import Election
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Join, Move, Present, Report, Reveal, Trust, read_move
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.schedule import Phase, Schedule
from lightbin.protocol.scoring import adaptive
from lightbin.protocol.scoring.adaptive import Outcome
from lightbin.protocol.scoring.survey import Survey
from lightbin.protocol.script import Publish, Script

M = TypeVar("M", bound=Move)


class PublicState:
    """A fold of the sealed rounds. It is the same at every peer, so a simulator keeps just one."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.schedule = Schedule(group)
        self.round = 0
        self.election = Election(len(group.members))
        self.beacon = Beacon()
        self.survey = Survey(len(group.members), len(group.objects))
        self._present: list[int] = []
        self._seed_anchors: dict[int, bytes] = {}

    @property
    def phase(self) -> Phase:
        return self.schedule.phases[self.round]

    @property
    def finished(self) -> bool:
        return self.round == len(self.schedule)

    def absorb(self, sealed: SealedRound) -> None:
        moves = [(entry, move) for entry in sealed.entries if (move := read_move(entry.body))]
        # A seed deals from what was final before it could be known. Otherwise liars could see it,
        # and then choose their late reports or their presence to suit.
        self._draw_randomness({e.author: move for e, move in moves if e.round == self.round})
        for entry, move in moves:
            self._absorb_for_scoring(entry.author, entry.round, move)
        self._present = sorted({entry.author for entry in sealed.entries} - sealed.excluded)
        self.round += 1
        if self.finished:
            self.survey.close()

    def _absorb_for_scoring(self, author: int, round_number: int, move: Move) -> None:
        """Scoring can use a late post; an election cannot."""
        phase = self.schedule.phases[round_number]
        match move:
            case Join() if phase is Phase.JOIN:
                self.survey.enrol(author, move.budget)
            case Report() if round_number in self.schedule.deal_of_round:
                self.survey.record(author, self.schedule.deal_of_round[round_number], move)
            case Trust() if phase is Phase.TRUST:
                self.survey.trust[author] = move

    def _draw_randomness(self, moves: Mapping[int, Move]) -> None:
        links = {author: move.link for author, move in _only(Reveal, moves).items()}
        match self.phase:
            case Phase.JOIN:
                joins = _only(Join, moves)
                self.election.open({author: join.ballot_anchor for author, join in joins.items()})
                self._seed_anchors = {author: join.seed_anchor for author, join in joins.items()}
            case Phase.ELECTION:
                self.election.run_stage(links)
                if self.election.finished:
                    self.beacon.appoint({m: self._seed_anchors[m] for m in self.election.leaders})
            case Phase.SEED:
                self.survey.deal(self.beacon.draw(links), self._present)


def take_part(
    public: PublicState, me: int, secret: bytes, budget: int, mechanism: Mechanism
) -> Script[Outcome]:
    """One peer's whole epoch. All of its private randomness comes from `secret`."""
    phases = public.schedule.phases
    ballots = HashChain(digest("ballots", secret), me, phases.count(Phase.ELECTION))
    seed_shares = HashChain(digest("seed shares", secret), me, phases.count(Phase.SEED))

    yield Publish(Join(ballots.anchor, seed_shares.anchor, budget))
    for link in ballots.links:
        yield Publish(Reveal(link) if public.election.is_standing(me) else Present())

    def draw_seed() -> Script[None]:
        link = seed_shares.links[len(public.beacon.seeds)]
        yield Publish(Reveal(link) if me in public.beacon.leaders else Present())

    choices = RandomStream("private choices", secret)
    return (yield from adaptive.score(public.survey, me, budget, draw_seed, choices, mechanism))


def _only(kind: type[M], moves: Mapping[int, Move]) -> dict[int, M]:
    return {author: move for author, move in moves.items() if isinstance(move, kind)}

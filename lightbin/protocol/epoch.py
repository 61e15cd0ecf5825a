"""One scoring run: the state that everyone derives from the log, and the part each peer plays."""

from collections.abc import Mapping
from typing import TypeVar

from lightbin.crypto.chains import HashChain
from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.election import Election, stage_count
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Join, Move, Present, Reveal, read_move
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.notebook import Notebook
from lightbin.protocol.scoring.paper.player import Paper
from lightbin.protocol.scoring.strategy import Outcome, Phase, Player, Strategy
from lightbin.protocol.script import Publish, Script

M = TypeVar("M", bound=Move)


class PublicState:
    """A fold of the sealed rounds. It is the same at every peer, so a simulator keeps just one."""

    def __init__(self, group: Group) -> None:
        members, objects = len(group.members), len(group.objects)
        self.group = group
        self.round = 0
        self.election = Election(members)
        self.beacon = Beacon()
        self.strategy: Strategy = (
            Paper(members, objects, group.paper)
            if group.paper
            else Adaptive(members, objects, graded=group.scale is not None)
        )
        opening = (Phase.JOIN, *[Phase.ELECTION] * stage_count(members))
        self.phases = (*opening, *self.strategy.phases)
        """What each round is for. It follows from the group alone, so no post can shift it."""
        self._first_scoring_round = len(opening)
        self._present: list[int] = []
        self._seed_anchors: dict[int, bytes] = {}

    @property
    def phase(self) -> Phase:
        return self.phases[self.round]

    @property
    def finished(self) -> bool:
        return self.round == len(self.phases)

    @property
    def durations_s(self) -> list[float]:
        timing, probing = self.group.timing, (Phase.SAMPLE, Phase.WORK)
        return [
            (timing.work_round_ms if phase in probing else timing.short_round_ms) / 1000
            for phase in self.phases
        ]

    def absorb(self, sealed: SealedRound) -> None:
        moves = [(entry, move) for entry in sealed.entries if (move := read_move(entry.body))]
        # A seed deals from what was final before it could be known. Otherwise liars could see it,
        # and then choose their late reports or their presence to suit.
        self._draw_randomness({e.author: move for e, move in moves if e.round == self.round})
        # Scoring can use a late post, which an election cannot.
        for entry, move in moves:
            if entry.round >= self._first_scoring_round:
                self.strategy.take_move(entry.author, entry.round - self._first_scoring_round, move)
            elif entry.round == 0 and isinstance(move, Join):
                self.strategy.enrol(entry.author, move.budget)
        self._present = sorted({entry.author for entry in sealed.entries} - sealed.excluded)
        self.round += 1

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
                self.beacon.draw(links)
                self.strategy.take_seed(self.beacon, self._present)


def take_part(
    public: PublicState, me: int, secret: bytes, budget: int, mechanism: Mechanism
) -> Script[Outcome]:
    """One peer's whole epoch. All of its private randomness comes from `secret`."""
    ballots = HashChain(digest("ballots", secret), me, public.phases.count(Phase.ELECTION))
    seed_shares = HashChain(digest("seed shares", secret), me, public.phases.count(Phase.SEED))

    yield Publish(Join(ballots.anchor, seed_shares.anchor, budget))
    for link in ballots.links:
        yield Publish(Reveal(link) if public.election.is_standing(me) else Present())

    def draw_seed() -> Script[None]:
        link = seed_shares.links[len(public.beacon.seeds)]
        yield Publish(Reveal(link) if me in public.beacon.links else Present())

    notebook = Notebook(len(public.group.objects), budget)
    choices = RandomStream("private choices", secret)
    return (yield from public.strategy.play(Player(me, notebook, choices, mechanism, draw_seed)))


def _only(kind: type[M], moves: Mapping[int, Move]) -> dict[int, M]:
    return {author: move for author, move in moves.items() if isinstance(move, kind)}

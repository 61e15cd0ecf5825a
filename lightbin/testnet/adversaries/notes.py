"""What a node says between the rounds, shown to an adversary as the moves that it knows."""

from lightbin.protocol.board.posts import NO_HASH
from lightbin.protocol.charter.acts import Follow, Notice, Offer, Withdraw
from lightbin.protocol.moves import Join, Move, Report, read_move
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.knowledge import Situation


class NoteRewriter:
    def __init__(self, adversary: Adversary) -> None:
        self._adversary = adversary
        self._has_changed_its_share = False
        self._volunteered_at: tuple[int, int] | None = None

    def notice(self, notice: Notice, situation: Situation) -> Notice | None:
        """An offer is a `Join`, of which only the budget counts. A share is of all the objects."""
        objects = len(self._adversary.plot.objects)
        is_following = self._adversary.me in situation.public.offers.shares
        match notice:
            case Follow() | Withdraw() if is_following and self._has_changed_its_share:
                # Its node is trying to put that right.
                return None
            case Offer(probes):
                return None if (claim := self._claim(probes, situation)) is None else Offer(claim)
            case Follow(share, top_up):
                if (claim := self._claim(budget := round(share * objects), situation)) is None:
                    return None
                self._has_changed_its_share = claim != budget
                return notice if claim == budget else Follow(min(claim / objects, 1), top_up)
        return notice

    def publication(self, late: Report | None, situation: Situation) -> Report | None:
        """Answers that have missed their round, as a report of work, and what it volunteers."""
        moves = [self._adversary.rewrite(late, Phase.WORK, situation)] if late else []
        if situation.arrived and self._volunteered_at != (situation.round, situation.arrived):
            self._volunteered_at = situation.round, situation.arrived
            moves.append(self._adversary.volunteer(situation))
        grades: dict[int, int] = {}
        for move in map(_as_sealed, moves):
            if isinstance(move, Report) and len(move.objects) == len(move.grades):
                grades.update(zip(move.objects, move.grades, strict=True))
        objects = sorted(number for number in grades if number < situation.arrived)
        return Report(tuple(objects), tuple(map(grades.__getitem__, objects))) if objects else None

    def _claim(self, budget: int, situation: Situation) -> int | None:
        join = self._adversary.rewrite(Join(NO_HASH, NO_HASH, budget), Phase.JOIN, situation)
        return join.budget if isinstance(join := _as_sealed(join), Join) else None


def _as_sealed(move: Move | None) -> Move | None:
    """One that is past the limits says nothing."""
    return move and read_move(encode(move))

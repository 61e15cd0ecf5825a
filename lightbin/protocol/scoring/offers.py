"""Who has offered probes, who is away, and when what they were dealt lapses."""

from collections.abc import Collection, Iterator, Mapping
from typing import Self

from msgspec import Struct, structs

from lightbin.protocol.charter.acts import Follow
from lightbin.protocol.scoring.adaptive.survey import Survey


class Offers(Struct, array_like=True):
    """Members go by their serials."""

    shares: dict[int, float] = {}
    """Of the followers."""
    budgeted: set[int] = set()
    """Those with a budget that has been neither withdrawn nor outlived by its batch."""
    covered: dict[int, int] = {}
    """For each member that has ever offered a budget: the survey's round that its last reached."""
    absent: set[int] = set()
    """Those that have missed a round, and said nothing since."""
    was_stream: bool = False
    """Whether anybody followed when round 0 last closed."""
    deal_count: int = 0
    unanswered: dict[int, dict[int, list[int]]] = {}
    """The hands of each deal that may still be partly held."""
    expired: dict[int, int] = {}
    """The latest deal whose time each sealer has said is up."""

    def in_order(self) -> Self:
        """For encoding."""
        return structs.replace(self, budgeted=sorted(self.budgeted), absent=sorted(self.absent))

    def follow(self, survey: Survey, member: int, follow: Follow) -> None:
        self.shares[member] = follow.share
        survey.follow(member, follow.share)
        survey.top_up(member, follow.top_up)

    def offer(self, survey: Survey, member: int, probes: int, through_round: int) -> None:
        if probes:
            self.budgeted.add(member)
            self.covered[member] = through_round
            survey.offer(member, probes, through_round)

    def withdraw(self, survey: Survey, member: int) -> None:
        self.shares.pop(member, None)
        self.budgeted.discard(member)
        survey.withdraw(member)

    def forget(self, member: int) -> None:
        self.covered.pop(member, None)
        self.expired.pop(member, None)
        self.absent.discard(member)

    def note_deal(self, survey: Survey, hands: Mapping[int, list[int]]) -> None:
        self.unanswered = {deal: self.unanswered[deal] for deal in self.outstanding(survey)}
        self.deal_count += 1
        self.unanswered[self.deal_count] = dict(hands)

    def outstanding(self, survey: Survey) -> Iterator[int]:
        """The deals of which something is still in a hand."""
        held = survey.state.hands
        for deal, hands in self.unanswered.items():
            if any(not held[m].keys().isdisjoint(hands[m]) for m in held.keys() & hands.keys()):
                yield deal

    def expire(self, survey: Survey, sealers: Collection[int], tolerance: int) -> None:
        """No clock is on the log, so it takes the word of one sealer more than may be lying."""
        latest = sorted(self.expired.get(sealer, 0) for sealer in sealers)[-1 - tolerance]
        for deal in [deal for deal in self.unanswered if deal <= latest]:
            for member, hand in self.unanswered.pop(deal).items():
                survey.lapse(member, hand)

"""What a peer has to tell the group, so that it is dealt what it can afford and no more."""

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.acts import Expire, Follow, Notice, Offer, Withdraw
from lightbin.protocol.scoring.adaptive.allowance import BURST
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.rate import Rate
from lightbin.protocol.scoring.turn import Call, Means

_LEAST_TOP_UP = 4


class Notices:
    def __init__(self, view: OwnView, clock: Clock, *, stands_in: bool) -> None:
        self.has_given_up = False
        """Whether the peer has waited for its application in vain."""
        self._view = view
        self._public = view.public
        self._clock = clock
        self._stands_in = stands_in
        self._has_followed = False
        self._last_said: tuple[int, int, Notice] | None = None
        self._dealt_at: dict[int, float] = {}

    def due(self, means: Means, *, is_joining: bool) -> list[Notice]:
        public, agenda = self._public, self._public.agenda
        expiry = self._expiry()
        self._has_followed |= isinstance(means.purpose, Rate)
        # While a seed is drawn, the public state holds back what it is told.
        if not means.is_heard or self._view.me is None or agenda.phase is Phase.SEED:
            return []
        notice = None if is_joining or public.version_1 else self._of_means(means)
        # Once is enough for the same state of the board, whatever became of it.
        if notice and (said := (public.group.epoch, public.height, notice)) != self._last_said:
            self._last_said = said
            return [notice, *expiry]
        return expiry

    def _of_means(self, means: Means) -> Notice | None:
        view, offers, purpose = self._view, self._public.offers, means.purpose
        unpaid = sum(o not in view.opinions and o not in means.under_way for o in view.hand)
        is_following = view.serial in offers.shares
        if isinstance(purpose, Rate) and purpose:
            return self._of_rate(purpose, means.left - unpaid)
        if isinstance(purpose, Call) and not is_following:
            return self._of_call(purpose, means.left - unpaid)
        has_given_up, self.has_given_up = self.has_given_up, False
        if is_following and (purpose is not None or self._has_followed or has_given_up):
            return Withdraw()
        return Withdraw() if has_given_up and view.serial in offers.budgeted else None

    def _of_rate(self, rate: Rate, spare: int) -> Notice | None:
        public, view = self._public, self._view
        if public.agenda.is_batch or view.me in public.group.guests:
            return None
        if view.serial not in public.offers.shares:
            # Its share of the objects that are open comes with following.
            saved = spare - int(rate.share * public.survey.state.objects.is_open.sum())
            return Follow(rate.share, min(max(saved, 0), BURST)) if spare > 0 else None
        if spare < 0:
            return Withdraw()
        credit = view.promised - len(view.hand)
        top_up = max(min(spare, BURST) - credit, 0) if rate.per_hour else 0
        is_worth_a_note = top_up >= (_LEAST_TOP_UP if credit else 1)
        if is_worth_a_note or public.offers.shares[view.serial or 0] != rate.share:
            return Follow(rate.share, top_up)
        return None

    def _of_call(self, call: Call, spare: int) -> Notice | None:
        if spare < 0 and not self._public.agenda.is_batch:
            return Withdraw()
        return Offer(spare) if spare > 0 and is_offer_due(self._view, call) else None

    def _expiry(self) -> list[Notice]:
        public, clock = self._public, self._clock
        if not (self._view.is_sealer and self._stands_in):
            return []
        deals = public.offers.outstanding(public.survey)
        self._dealt_at = {deal: self._dealt_at.get(deal, clock.now) for deal in deals}
        patience_s = public.group.timing.work_round_ms / 1000
        overdue = [deal for deal, at in self._dealt_at.items() if clock.reached(at + patience_s)]
        said = public.offers.expired.get(self._view.serial or 0, 0)
        return [Expire(overdue[-1])] if overdue and overdue[-1] > said else []


def is_offer_due(view: OwnView, call: Call) -> bool:
    """Whether the group could use the call's budget, and does not have it."""
    agenda, offers, through = view.public.agenda, view.public.offers, call.through_round
    if view.me is None or view.serial is None or through is None:
        return False
    if agenda.is_batch:
        is_wanted = through == agenda.batch_round and agenda.phase is not Phase.TRUST
        return is_wanted and view.serial not in offers.budgeted
    if not agenda.is_stream or view.me in view.public.group.guests:
        return False
    objects = view.public.survey.state.objects
    is_in_lot = (objects.added_round > call.after_round) & (objects.added_round <= through)
    if view.serial in offers.budgeted:
        is_in_lot &= objects.added_round > offers.covered[view.serial]
    else:
        is_in_lot &= objects.is_open | (objects.added_round > offers.covered.get(view.serial, -1))
    return bool((is_in_lot & ~objects.is_retired).any())

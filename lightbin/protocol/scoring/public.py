"""What every peer derives from the log. A simulator keeps just one of these."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.msgpack import Decoder

from lightbin.protocol.board.posts import Entry
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.charter import acts, inputs
from lightbin.protocol.charter.inputs import Input
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Join, Move, Report, Reveal, Trust, read_move
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.survey import NOBODY, Changes, Survey
from lightbin.protocol.scoring.agenda import Agenda
from lightbin.protocol.scoring.backlog import Backlog
from lightbin.protocol.scoring.offers import Offers
from lightbin.protocol.scoring.paper.player import PaperRun
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.version_1 import Version1Run
from lightbin.protocol.wire import encode


class _SavedPublicState(Struct, array_like=True):
    survey: bytes
    backlog: bytes
    offers: Offers
    arrivals: int
    board_hash: bytes | None
    seed: bytes | None
    names: dict[int, str] = {}
    cuts: dict[int, int] = {}


class Forgetting(NamedTuple):
    before_epoch: int
    before_round: int
    objects: list[int]
    """Those of the window that have lost reports."""


class PublicState:
    """A fold of the sealed blocks. Nothing that they may hold can stop it."""

    def __init__(self, founding: Group, checkpoint: bytes | None = None) -> None:
        """A checkpoint has to be followed by `begin_epoch`."""
        if checkpoint:
            saved = Decoder(_SavedPublicState).decode(checkpoint)
            self.survey = Survey.from_bytes(saved.survey)
        else:
            saved = _SavedPublicState(b"", b"", Offers(), 0, None, None)
            self.survey = Survey(graded=founding.scale is not None, deals=founding.timing.deals)
        self.backlog, self.offers = Backlog(saved.backlog), saved.offers
        self.arrivals = saved.arrivals
        """How many objects have been opened so far."""
        self.board_hash, self.seed = saved.board_hash, saved.seed
        """Of the latest run: the block that closed its last round so far, and its first seed."""
        self.names = saved.names
        """By serial, of the members that the survey knows."""
        self.forgetting: Forgetting | None = None
        """What the last block had deleted."""
        self.paper: PaperRun | None = None
        self._cuts = saved.cuts
        """The survey's round at each epoch where history will be cut."""
        self._outlooks: dict[frozenset[int], Outlook] = {}
        self.begin_epoch(founding)
        if not checkpoint:
            self.survey.number(len(founding.terms.inherited))
            self._take(inputs.Added(NOBODY, len(founding.terms.objects)))
            self._update()

    def checkpoint(self) -> bytes:
        """Only when an epoch has ended. Equal states give equal bytes."""
        parts = self.survey.to_bytes(), bytes(self.backlog), self.offers.in_order(), self.arrivals
        return encode(_SavedPublicState(*parts, self.board_hash, self.seed, self.names, self._cuts))

    def begin_epoch(self, group: Group) -> None:
        """Epochs in which nothing concerns scoring may be left out."""
        self.group, self.height = group, 0
        self.agenda = Agenda(group, self.survey, self.offers)
        self.version_1: Version1Run | None = None
        self._entries: list[Entry] = []
        self._deferred: list[Input] = []
        self._has_members = self._has_news = False
        vars(self).pop("plan", None)

    @property
    def unscored_count(self) -> int:
        return int(self.survey.state.objects.is_open.sum()) + len(self.backlog)

    @property
    def waiting_count(self) -> int:
        """The unscored objects, but for those of a batch that is under way."""
        objects, agenda = self.survey.state.objects, self.agenda
        if self.version_1 and not agenda.is_over:
            return self.unscored_count - int(
                objects.is_open[self.survey.state.object_rows(self.version_1.objects)].sum()
            )
        last = -1 if agenda.batch_round is None or agenda.is_over else agenda.batch_round
        return int((objects.is_open & (objects.added_round > last)).sum()) + len(self.backlog)

    @cached_property
    def plan(self) -> RoundPlan | None:
        if self.version_1 and not self.agenda.is_over:
            return RoundPlan(self.agenda.round, frozenset(), 0, is_last=True)
        return self.agenda.plan

    def has_posted(self, member: int) -> bool:
        """Whether its post for the open round is sealed."""
        return any((e.author, e.round) == (member, self.agenda.round) for e in self._entries)

    def outlook(self, muted: frozenset[int] = frozenset()) -> Outlook:
        if muted not in self._outlooks:
            self._outlooks[muted] = Outlook(self.survey, muted)
        return self._outlooks[muted]

    def glimpse(self, muted: frozenset[int]) -> Outlook:
        """An outlook that also has what is sealed of the open round."""
        if self.agenda.is_over or not (self.version_1 or self._entries):
            return self.outlook(muted)
        survey = deepcopy(self.survey)
        if self.version_1:
            self.version_1.hand_over(survey, self.agenda.randomness.beacon.seeds)
        self._read_reports(survey, self._entries * (not self.version_1))
        survey.close_round()
        return Outlook(survey, muted)

    def absorb(self, block: SealedBlock) -> Changes | None:
        agenda, self.height, self.forgetting = self.agenda, block.height, None
        vars(self).pop("plan", None)
        if not (self._has_members or block.inputs or block.entries):
            agenda.is_over = block.ends
            return None
        self._outlooks.clear()
        self._seat_members()
        self._deferred += block.inputs
        self._entries += block.entries
        self.offers.absent -= self.group.serials(entry.author for entry in block.entries)
        self._take_deferred()
        is_whole = block.closes and self._close_round(block)
        self._take_deferred(even_so=block.ends)
        if block.ends:
            self._end_epoch(block, is_whole=is_whole)
        elif agenda.phase is Phase.IDLE:
            self._take_entries()
        changes = self._update() if self._has_news else None
        if agenda.phase is Phase.IDLE and not block.ends:
            agenda.call_next_round()
        return changes

    def _seat_members(self) -> None:
        if self._has_members:
            return
        group, survey, members = self.group, self.survey, self.survey.state.members
        guests = group.serials(group.guests)
        gone = {*members.serial[members.is_present].tolist()} - group.id_of.keys()
        for serial in gone | (guests & self.offers.shares.keys()):
            self.offers.withdraw(survey, serial)
        for serial in gone:
            self.offers.forget(serial)
            survey.leave(serial)
        survey.join(group.id_of.keys() - guests)
        survey.join(guests, as_guests=True)
        self._has_members = True
        names = self.names | {member.serial: member.name for member in group.members}
        self.names = {serial: names[serial] for serial in survey.state.members.serial.tolist()}

    def _close_round(self, block: SealedBlock) -> bool:
        """Returns whether it was the last."""
        agenda, group, offers = self.agenda, self.group, self.offers
        plan, phase = agenda.plan, agenda.phase
        punctual = [entry for entry in self._entries if entry.round == agenda.round]
        moves = _commitments_in(punctual) if not phase.has_probes else {}
        agenda.close_round(moves)
        if self.version_1:
            agenda.phase = (*self.version_1.phases, Phase.IDLE)[agenda.round]
            self._take_entries()
            return block.version == 1
        if phase is Phase.JOIN:
            self._begin_run(moves)
        elif phase is Phase.SEED:
            agenda.deal_hands()
        if (seeds := agenda.randomness.beacon.seeds) and (block.ends or not agenda.is_batch):
            self.board_hash, self.seed = block.hash, seeds[0]
        if self.paper and agenda.fixed:
            self.paper.take_round(self._entries, agenda.randomness.beacon)
        self._take_entries()

        # In a patient group, only probes are worth coming by for.
        if plan and (plan.is_patient or not (agenda.is_batch and group.timing.patient)):
            missing = plan.awaited - {entry.author for entry in punctual}
            agenda.excuse(missing)
            for serial in group.serials(missing):
                offers.withdraw(self.survey, serial)
                offers.absent.add(serial)
        for serial in group.serials(block.excluded) - agenda.barred:
            self._take(inputs.Departed(serial))
        if agenda.is_batch and phase.has_probes:
            for serial in list(self.survey.state.hands):
                self.survey.lapse(serial)
        self._has_news |= phase.has_probes or phase is Phase.JOIN
        return bool(plan and plan.is_last)

    def _begin_run(self, moves: dict[int, Move]) -> None:
        group, survey = self.group, self.survey
        self.agenda.begin_run()
        if group.paper and self.agenda.fixed:
            self.paper = PaperRun(group)
        budgets = {a: move.budget for a, move in sorted(moves.items()) if isinstance(move, Join)}
        for author, budget in budgets.items():
            self._offer(group.members[author].serial, budget)
        offered = sorted(filter(None, budgets.values()))
        if self.agenda.is_batch and group.timing.patient and offered:
            # Those who drop in later find a hand waiting, and only then say what their budget is.
            for serial in group.serials(set(range(len(group.members))) - budgets.keys()):
                survey.offer(serial, offered[(len(offered) - 1) // 2], survey.state.round)

    def _end_epoch(self, block: SealedBlock, *, is_whole: bool) -> None:
        agenda, survey, objects = self.agenda, self.survey, self.survey.state.objects
        self._take_entries()
        if run := self.version_1:
            run.hand_over(survey, seeds := agenda.randomness.beacon.seeds)
            if is_whole and run.objects:
                survey.end_waves(run.objects)
                self.board_hash, self.seed = block.hash, seeds[0]
        elif agenda.batch_round is not None:
            for serial in {*self.offers.budgeted, *survey.state.hands}:
                self.offers.withdraw(survey, serial)
            is_scored = objects.is_open & (objects.added_round <= agenda.batch_round) & is_whole
            survey.end_waves(objects.number[is_scored].tolist())
            survey.state.members.budget[:] = 0
        agenda.is_over, agenda.phase, self._has_news = True, Phase.IDLE, True

    def _take_deferred(self, *, even_so: bool = False) -> None:
        # A seed deals from what was final before it could be known. Otherwise liars could see it,
        # and then choose their reports, their objects or their presence to suit.
        if self.agenda.phase is not Phase.SEED or self.version_1 or even_so:
            deferred, self._deferred = self._deferred, []
            for each in deferred:
                self._take(each)

    def _take(self, news: Input) -> None:
        agenda, survey = self.agenda, self.survey
        self._has_news |= isinstance(news, inputs.Published) or not agenda.phase.has_probes
        match news:
            case inputs.Added(by, count, again):
                self.backlog.add([*survey.number(count), *again], by)
                self.arrivals += self.backlog.feed(survey, len(self.group.members))
            case inputs.Retired(objects):
                self.backlog.remove(objects)
                survey.retire(objects)
            case inputs.Published(by, objects, grades):
                self.offers.absent.discard(by)
                survey.report(by, objects, grades)
            case inputs.Noticed(by, notice) if by not in agenda.barred:
                self.offers.absent.discard(by)
                self._take_notice(by, notice)
            case inputs.Departed(member):
                agenda.barred.add(member)
                self.offers.withdraw(survey, member)
            case inputs.EndWanted():
                agenda.is_end_wanted = True
            case inputs.Aged(epoch, kept_from):
                self._cuts[epoch] = survey.state.round + 1
                if round_ := self._cuts.get(kept_from):
                    self.forgetting = Forgetting(kept_from, round_, survey.forget_before(round_))
                self._cuts = {e: r for e, r in self._cuts.items() if e > kept_from}
            case inputs.RunOfVersion1(objects):
                self.version_1 = Version1Run(self.group, objects)

    def _take_notice(self, by: int, notice: acts.Notice) -> None:
        agenda, group, offers = self.agenda, self.group, self.offers
        member = group.id_of[by]
        match notice:
            case acts.Offer(probes) if agenda.is_batch or agenda.is_stream:
                self._offer(by, probes)
            case acts.Follow() if not (agenda.is_batch or member in group.guests or group.paper):
                offers.follow(self.survey, by, notice)
            case acts.Withdraw():
                offers.withdraw(self.survey, by)
            case acts.Expire(deal) if group.is_sealer(member):
                offers.expired[by] = deal
                offers.expire(self.survey, group.serials(group.sealers), group.tolerance)

    def _offer(self, serial: int, probes: int) -> None:
        survey, offers, batch_round = self.survey, self.offers, self.agenda.batch_round
        if batch_round is not None:
            offers.offer(survey, serial, probes, batch_round)
        elif probes and self.group.id_of[serial] not in self.group.guests:
            # Followers may have settled the objects before a budget for them could come.
            survey.reopen(offers.covered.get(serial, -1))
            offers.offer(survey, serial, probes, survey.state.round)

    def _take_entries(self) -> None:
        entries, self._entries = self._entries, []
        if self.version_1:
            self.version_1.take(entries)
        elif not self.group.paper:
            self._has_news |= self._read_reports(self.survey, entries)

    def _read_reports(self, survey: Survey, entries: Iterable[Entry]) -> bool:
        """By author, so that how they fell into blocks does not matter. Returns if any counted."""
        members, before = self.group.members, len(survey.state.inbox)
        for entry in sorted(entries, key=lambda entry: entry.author):
            match read_move(entry.body):
                case Report(objects, grades):
                    survey.report(members[entry.author].serial, objects, grades)
                case Trust(edges):
                    known = [(members[to].serial, w) for to, w in edges if to < len(members)]
                    survey.trust(members[entry.author].serial, known)
        return len(survey.state.inbox) > before

    def _update(self) -> Changes:
        if not self.agenda.is_batch:
            self.arrivals += self.backlog.feed(self.survey, len(self.group.members))
        self._has_news = False
        return self.survey.close_round()


def _commitments_in(entries: Iterable[Entry]) -> dict[int, Move]:
    """Other moves are not kept, since one can take twenty times the memory of its bytes."""
    moves = ((entry.author, read_move(entry.body)) for entry in entries)
    return {author: move for author, move in moves if isinstance(move, Join | Reveal)}

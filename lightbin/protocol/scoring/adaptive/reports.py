"""The public side of scoring: who was dealt what, and what they reported."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.limits import MAX_DEALS
from lightbin.protocol.moves import Report, Trust
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import clusters, dealing
from lightbin.protocol.scoring.adaptive.allowance import Allowance
from lightbin.protocol.scoring.adaptive.camps import form_camps
from lightbin.protocol.scoring.adaptive.weights import PRIOR_WEIGHT, Camp, Votes
from lightbin.protocol.scoring.arrays import (
    Flags,
    Grades,
    Ints,
    Opinions,
    lower_median,
    read_report,
)

SAMPLE_DEAL = 1
NO_CLUSTER = -1


class Accepted(NamedTuple):
    """The opinions of one report, dealt and chosen alike."""

    member: int
    objects: Ints
    grades: Grades


class ReportTable:
    def __init__(
        self,
        members: int,
        objects: int,
        guests: Sequence[int] = (),
        work_deals: int = MAX_DEALS,
        allowance: type[Allowance] = Allowance,
    ) -> None:
        self.work_deals = work_deals
        self.seated: Flags = ~np.isin(np.arange(members), guests)
        self.first_old_sample = self.first_new = 0
        """Before these come the work and the sample that earlier runs handed down."""
        self.is_new: Flags = np.ones(objects, bool)
        self.dealt_in = np.zeros((members, objects), np.int8)
        """The deal, counted from 1, in which a member got an object; negative if it chose it."""
        self.reports: Opinions = np.zeros((members, objects), np.int8)
        """Only on dealt objects. Chosen ones carry no vote, or liars would pile onto the same.
        A guest is dealt no work, and its row has all that it reported."""
        self.free_choices: list[Ints] = []
        """For each deal: how many objects each member may choose, beside those it was dealt."""
        self.accepted: list[list[Accepted]] = []
        """By the deal that was the latest when they were sealed."""
        self.inherited: list[Accepted] = []
        self.trust: dict[int, Trust] = {}
        self.sample: Ints = np.zeros(0, np.int64)
        self.cluster_of = np.full(members, NO_CLUSTER)
        self.budgets = np.zeros(members, np.int64)
        self._work, self._votes = (allowance(self.seated, work_deals) for _ in range(2))
        self._centres: Opinions | None = None

    @property
    def deals(self) -> int:
        return len(self.accepted)

    @property
    def new_sample_size(self) -> int:
        return int(np.count_nonzero(self.is_new[self.sample]))

    def start_from(
        self, dealt_in: Grades, reports: Opinions, grades: Grades, sample_size: int
    ) -> None:
        """Fill the first columns with what earlier runs handed down."""
        self.first_new = old = dealt_in.shape[1]
        self.first_old_sample, self.is_new[:old] = old - sample_size, False
        self.sample = np.arange(self.first_old_sample, old)
        self.dealt_in[:, :old] = dealt_in
        # What a guest chose does not start to vote when it is given a seat.
        self.reports[:, :old] = reports * ((dealt_in > 0) | ~self.seated[:, None])
        for member in np.flatnonzero(self.seated & grades.any(axis=1)).tolist():
            objects = np.flatnonzero(grades[member])
            self.inherited.append(Accepted(member, objects, grades[member, objects]))

    def grades(self) -> Grades:
        """Every report that was taken, whether or not it votes. Of a guest's, only the sign."""
        grades = (self.reports * ~self.seated[:, None] * TOP_GRADE).astype(np.int8)
        for member, objects, given in chain(self.inherited, *self.accepted):
            grades[member, objects] = given
        return grades

    def enrol(self, member: int, budget: int) -> None:
        self.budgets[member] = min(budget, self.reports.shape[1] - self.first_new)

    def hand(self, member: int) -> Ints:
        """The objects that a member got in the latest deal."""
        return np.flatnonzero((self.dealt_in[member] == self.deals) & self.is_new)

    def record(self, member: int, deal: int, report: Report) -> None:
        objects, grades = read_report(report, self.reports.shape[1])
        earlier, is_new = self.dealt_in[member, objects], self.is_new[objects]
        # The past cannot be rewritten, but a newcomer may fill in the old sample.
        is_open = is_new | ((deal == SAMPLE_DEAL) & (self.reports[member, objects] == 0))
        dealt, new = (earlier == deal) & is_open, (earlier == 0) & is_new
        chosen = new & (new.cumsum() <= self.free_choices[deal - 1][member])
        # Work that waits for later deals knows what will be checked, so it only feeds the model.
        if deal in (SAMPLE_DEAL, self.deals):
            self.reports[member, objects[dealt]] = np.sign(grades[dealt])
        self.dealt_in[member, objects[chosen]] = -deal
        counted = (dealt | chosen) & (grades != 0)
        if self.seated[member]:
            self.accepted[-1].append(Accepted(member, objects[counted], grades[counted]))
        else:
            self.reports[member, objects[counted]] = np.sign(grades[counted])

    def deal(self, seed: bytes, present: Sequence[int]) -> None:
        self.accepted.append([])
        stream = RandomStream("deal", seed)
        declared = np.sort(self.budgets[self.seated & (self.budgets > 0)])
        if not len(declared):
            declared = np.zeros(1, np.int64)
        if self.deals == SAMPLE_DEAL:
            self._deal_sample(stream, lower_median(declared))
            return
        self.place_in_clusters()
        is_present = np.isin(np.arange(len(self.seated)), present)
        terms = is_present, self.new_sample_size, self.deals - SAMPLE_DEAL - 1
        work = self._work.take(self.budgets, *terms)
        self.free_choices.append(work)
        # Nobody gets more votes than a third of the members ask for, so liars cannot buy any.
        voting_budgets = np.minimum(self.budgets, declared[2 * len(declared) // 3])
        hand_sizes = np.minimum(work, self._votes.take(voting_budgets, *terms))
        for votes in self.votes_by_cluster():
            for camp in form_camps(votes):
                self._deal_work(stream, camp, hand_sizes)
                hand_sizes[camp.votes.members] = 0

    def votes_by_cluster(self) -> Iterator[Votes]:
        assert self._centres is not None
        return map(self.votes_of, range(len(self._centres)))

    def votes_of(self, cluster: int) -> Votes:
        members = np.flatnonzero((self.cluster_of == cluster) & self.seated)
        work = self.reports[members]
        work[:, self.sample] = work[:, self.first_old_sample : self.first_new] = 0
        voter, objects = np.nonzero(work)
        values = work[voter, objects].astype(np.int64)
        deals = self.dealt_in[members[voter], objects]
        return Votes(members, work.shape[1], voter, objects, values, deals)

    def nearest_cluster(self, opinions: Opinions) -> int:
        assert self._centres is not None
        return int(clusters.nearest(opinions[None, self.sample], self._centres)[0])

    def place_in_clusters(self) -> None:
        """Clusters form once. A member whose sample comes late joins the nearest."""
        sample = self.reports[:, self.sample]
        if self._centres is None:
            self._centres = clusters.find_centres(sample[self.seated & sample.any(axis=1)])
        placed = sample.any(axis=1) | (self.budgets > 0)
        self.cluster_of[placed] = clusters.nearest(sample[placed], self._centres)

    def _deal_sample(self, stream: RandomStream, budget: int) -> None:
        new_count, old = self.reports.shape[1] - self.first_new, self.sample
        new = self.first_new + dealing.draw_sample(stream, new_count, budget, len(old))
        self.sample = np.concatenate([old, new])[-dealing.MAX_SAMPLE :]
        self.dealt_in[:, self.sample] = SAMPLE_DEAL
        self.free_choices.append(np.zeros_like(self.budgets))

    def _deal_work(self, stream: RandomStream, camp: Camp, hand_sizes: Ints) -> None:
        votes, typical = camp.votes, max(lower_median(camp.weights), 1)
        # Without the cap, the most trusted would be the least checked, and stay the most trusted.
        weights = np.minimum(camp.weights, typical)
        margins, turnouts = votes.tally(weights)
        certainties = dealing.certainty(margins, turnouts)
        # Among equals, prefer objects with fewer reports: a distrusted voter may yet be cleared.
        certainties += np.bincount(votes.object, minlength=votes.object_count)
        # Or an object on which nobody has an opinion would be dealt to everybody.
        unanswered = (self.dealt_in[votes.members] > 0) & (self.reports[votes.members] == 0)
        certainties += unanswered.sum(axis=0) * (PRIOR_WEIGHT // 8)
        for voter in stream.permutation(len(votes.members)):
            member = votes.members[voter]
            if not (size := int(hand_sizes[member])):
                continue
            needed = (certainties < dealing.ENOUGH_CERTAINTY * typical) & (
                turnouts < dealing.ENOUGH_TURNOUT * typical
            )
            hand = dealing.least_certain(
                stream, certainties, needed & self.is_new & (self.dealt_in[member] == 0), size
            )
            self.dealt_in[member, hand] = self.deals
            self.free_choices[-1][member] -= len(hand)
            # A distrusted voter settles little, so its objects are dealt again.
            certainties[hand] += weights[voter] + 1
            turnouts[hand] += weights[voter]

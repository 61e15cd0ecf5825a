"""What a node does around its participant, with probes that take no time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.participant import Participant
from lightbin.protocol.scoring.rate import Bucket
from lightbin.protocol.scoring.turn import Call, Means, Turn
from lightbin.testnet.adversaries.knowledge import epoch_secret
from lightbin.testnet.results.run import Outcome, Run
from lightbin.testnet.results.stream import FirstVerdicts


class SimulatedPlayer:
    def __init__(self, run: Run, number: int) -> None:
        scenario, self._run, self._number = run.scenario, run, number
        self._row = scenario.row(number)
        self._opinions: dict[int, int] = {}
        self.view = OwnView(run.public, number, self._opinions, mechanism_named(scenario.mechanism))
        secret_of = partial(epoch_secret, scenario.secret(number))
        self._participant = Participant(self.view, secret_of)
        self._call = Call(scenario.budget(number), after_round=-1)
        self._rate, self._bucket = scenario.rate(number), Bucket()
        self._posted_in = -1

    def note_changes(self, objects: Sequence[int]) -> None:
        if self._rate:
            self._participant.conclusion.due.update(objects)

    def turn(self, now: float) -> Turn:
        """All that it does until it needs another block."""
        whole, record, number = Turn(), self._run.peers[self._number], len(self._run.public.rounds)
        while True:
            purpose, may_post = self._rate or self._call, self._posted_in < number
            means = Means(purpose, self._left(), may_post=may_post, is_heard=not whole.notices)
            turn = self._participant.turn(now, means)
            if turn.move:
                whole.move, self._posted_in = turn.move, number
            whole.late, whole.wake_at = whole.late or turn.late, turn.wake_at
            whole.notices += turn.notices
            whole.decided += turn.decided
            if not turn.probes:
                return whole
            self._opinions.update(zip(turn.probes, self._row[turn.probes].tolist(), strict=True))
            record.probes += len(turn.probes)
            self._bucket.spend(len(turn.probes))

    def verdicts(self, objects: Sequence[int]) -> Iterator[FirstVerdicts]:
        predictor = self.view.predictor()
        for numbers, scene in self._run.public.scenes(objects):
            chances, grades, _ = predictor.verdicts(numbers, scene)
            if self.view.paper and self.view.paper.probabilities is not None:
                chances = self.view.paper.probabilities[numbers]
            probed = np.fromiter(map(self._opinions.__contains__, numbers.tolist()), bool)
            yield FirstVerdicts(numbers, chances, grades, probed)

    def outcome(self) -> Outcome:
        run, predictor = self._run, self.view.predictor()
        view = np.fromiter(predictor.view().values(), float)
        distrusted = predictor.distrusted() if self._number in run.scenario.polled else []
        if run.stream:
            return run.outcome_in_stream(self._number, view, distrusted)
        ((_, chances, grades, probed),) = self.verdicts(range(len(self._row)))
        is_graded = run.scenario.table.scale is not None
        return Outcome(chances, probed, view, distrusted, grades if is_graded else None)

    def _left(self) -> int:
        if not self._rate:
            return self._call.budget - self._bucket.spent
        undecided = self._participant.conclusion.undecided_count
        self._bucket.fill(self._rate, self._run.public.arrivals, undecided, 0)
        return self._bucket.left(self._rate)

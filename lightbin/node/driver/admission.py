"""What a node does about strangers at its door, and about those that other members put forward."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lightbin.node.driver.driver import Driver
from lightbin.protocol.charter.acts import Admit, Approve, Redeem, RosterChange
from lightbin.protocol.effects import Effects
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MAX_APPROVALS_PER_MEMBER, MAX_STRANGERS

log = logging.getLogger("lightbin")


@dataclass(frozen=True, slots=True)
class Applicant:
    name: str
    key: bytes
    credentials: bytes
    """As given to `Home.accept`. They go on the board, so that every sealer can judge them."""


AdmissionRule = Callable[[Applicant], bool | Awaitable[bool]]


class Admission:
    def __init__(self, driver: Driver, rule: AdmissionRule | None) -> None:
        self._driver = driver
        self._rule = rule
        self._to_judge: dict[Admit, None] = {}
        driver.watchers.append(self._watch)

    async def judge_applicants(self) -> None:
        assert self._rule is not None
        self._second_motions()
        while await self._driver.until(lambda: self._to_judge):
            del self._to_judge[admit := next(iter(self._to_judge))]
            if not self._is_undecided(admit):
                continue
            try:
                verdict = self._rule(Applicant(admit.name, admit.key, admit.credentials))
                is_welcome = await verdict if inspect.isawaitable(verdict) else verdict
            except Exception:
                log.exception("the rule of admission failed on %r", admit.name)
                is_welcome = False
            if is_welcome:
                self._put_forward(admit.key, Approve(admit))
            else:
                self._refuse(admit.key, "the group's rule does not admit this peer")
            await self._driver.next_turn()

    def _watch(self, effects: Effects) -> None:
        me = self._driver.peer.me
        for request in effects.requests:
            if not me or me.role is Role.GUEST:
                self._refuse(request.key, "this peer cannot let anybody in")
            elif isinstance(request, Redeem):
                self._put_forward(request.key, request)
            elif self._rule and len(self._to_judge) < MAX_STRANGERS + MAX_APPROVALS_PER_MEMBER:
                self._to_judge[request] = None
            else:
                self._refuse(request.key, "it takes an invite to join this group")
        acts = (
            queued.act for author, queued in effects.writes.sealed if author.role is not Role.GUEST
        )
        if backs := [act for act in acts if isinstance(act, Approve)]:
            self._second_motions([back.motion for back in backs])

    def _second_motions(self, motions: list[RosterChange] | None = None) -> None:
        """Every sealer applies the rule for itself, and the stranger needs a quorum of them."""
        peer = self._driver.peer
        if self._rule and peer.me and peer.me.role is Role.SEALER:
            pending = peer.charter.roster.pending
            for motion in pending if motions is None else motions:
                if isinstance(motion, Admit) and motion.role is Role.GUEST and motion in pending:
                    self._to_judge[motion] = None

    def _is_undecided(self, admit: Admit) -> bool:
        peer = self._driver.peer
        roster, serial = peer.charter.roster, peer.me and peer.me.serial
        is_backed = admit in roster.pending and serial in roster.pending[admit].backers
        return not (is_backed or roster.objection(admit))

    def _put_forward(self, key: bytes, act: Approve | Redeem) -> None:
        waiting = self._driver.peer.outbox.waiting
        if self._driver.is_closed:
            return
        if len(waiting) >= MAX_APPROVALS_PER_MEMBER:
            self._refuse(key, "too many are waiting to be let in: try again")
        elif all(queued.act != act for queued in waiting.values()):
            self._driver.act([act])

    def _refuse(self, key: bytes, reason: str) -> None:
        link = self._driver.peer.link_table.links.get(key)
        if link and link.is_stranger:
            self._driver.peer.link_table.refuse(key, reason)
            self._driver.wake()

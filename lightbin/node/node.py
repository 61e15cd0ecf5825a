"""The node that applications embed."""

import asyncio
import math
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from numbers import Real
from typing import Any, Self

from lightbin.bridges import UsableFromTrio, is_in_trio
from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.admission import Admission, AdmissionRule
from lightbin.node.driver.archivist import Archivist
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.events import Events, EventSource, Posted
from lightbin.node.driver.hooks import Hooks
from lightbin.node.driver.membership import Membership
from lightbin.node.driver.retries import keep_trying
from lightbin.node.driver.status import Traffic, catch_up, traffic_of
from lightbin.node.home.home import Home
from lightbin.node.net.transports import AddressLike, Host
from lightbin.node.scoring.arguments import check_count, check_seconds, probing_of, rate_of
from lightbin.node.scoring.calls import Calls
from lightbin.node.scoring.consensus import Consensus
from lightbin.node.scoring.prober import Answer, ProbeFunction, checked_grade
from lightbin.node.scoring.reports import Reported
from lightbin.node.scoring.scorer import Scorer
from lightbin.node.scoring.scores import Explanation, Scores
from lightbin.node.scoring.session import ScoringSettings
from lightbin.node.scoring.views import application_view, scoring_view
from lightbin.node.store.journal_format import Leaning
from lightbin.protocol.charter.acts import MAX_TRUST_AMOUNT, AddTrust, AppPost, Retire
from lightbin.protocol.charter.details import Details, checked_details
from lightbin.protocol.charter.outbox import additions_of, batches_of, publications_of
from lightbin.protocol.group import Member, Role
from lightbin.protocol.limits import (
    MAX_APP_POST_BYTES,
    MAX_GRAPHS_PER_MEMBER,
    MAX_OBJECTS,
)
from lightbin.protocol.names import canonical, check_names
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM, mechanism_named
from lightbin.protocol.scoring.rate import ADVANCE
from lightbin.values import Score, Status

# After a time-out, how long `score` goes on predicting what this peer missed.
_OVERTIME_S = 1


class Node(UsableFromTrio):
    """A peer of a group, for asyncio or trio. While open, it gossips and seals."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        mechanism: str = DEFAULT_MECHANISM,
        scores: bool = True,
        stands_in: bool = True,
        admit: AdmissionRule | None = None,
        host: Host | None = None,
        hooks: Hooks | None = None,
    ) -> None:
        """With `scores=False`, the node never probes, and no run waits for it to.
        With `stands_in=False`, it posts in a run only within `score`, as suits a brief visit.

        `admit` says whether a stranger with no invite may come in as a guest. `host` is the
        application's own py-libp2p host, as a `LentHost`. `hooks` are for testnets.
        """
        self.home = home if isinstance(home, Home) else Home(home)
        self._hooks = hooks or Hooks()
        self._settings = ScoringSettings(
            mechanism_named(mechanism), self._hooks.new_secret, stands_in, scores
        )
        self._rule = admit
        self._host = host
        self._scale = self.home.group().scale
        self.home.identity()
        self._is_open = self._has_opened = False
        self._scoring = asyncio.Lock()

    async def __aenter__(self) -> Self:
        if is_in_trio():
            raise LightbinError("a node for trio must be made inside the trio run")
        async with AsyncExitStack() as stack:
            stack.enter_context(self.home.locked())
            journal = stack.enter_context(closing(self.home.open_journal()))
            listen, stays = self._host.listen if self._host else None, self._settings.stands_in
            self._driver = driver = Driver(self.home, self._hooks, listen=listen, stays=stays)
            await stack.enter_async_context(driver.running())
            admission = Admission(driver, self._rule)
            self._event_source = EventSource(driver, driver.store.app_post_count())
            self._membership = Membership(
                driver, key_is_fixed=bool(self._host and self._host.has_key)
            )
            await asyncio.to_thread(journal.bind, driver.founding.id)
            parts = journal, self._event_source, self._hooks, self._settings
            self._scorer = scorer = Scorer(driver, *parts)
            self._calls = Calls(driver, scorer)
            stack.push_async_callback(scorer.close)
            stack.callback(self._calls.note_all_received)
            self._keep_up(stack, keep_trying(driver, "taking part in scoring", scorer.run))
            self._archivist = archivist = Archivist(driver, self._event_source)
            self._keep_up(stack, keep_trying(driver, "keeping older history", archivist.run))
            self._keep_up(stack, keep_trying(driver, "reading older reports", scorer.read_skipped))
            await scorer.until_level()
            if self._rule:
                self._keep_up(stack, admission.judge_applicants())
            self._is_open = self._has_opened = True
            self._resources = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        await self._resources.aclose()

    @property
    def name(self) -> str:
        me = self._driver.peer.me if self._is_open else None
        return me.name if me else self.home.network().name

    @property
    def role(self) -> Role:
        """In this epoch. A newcomer observes until the next."""
        return me.role if (me := self._open_driver().peer.me) else Role.OBSERVER

    @property
    def address(self) -> str | None:
        """Where others can reach this node, as `host:port`, unless it only dials out."""
        return str(address) if (address := self._open_driver().connections.address) else None

    @property
    def group(self) -> Membership:
        self._open_driver()
        return self._membership

    def add_addresses(self, addresses: Mapping[str, AddressLike]) -> None:
        """Learn where members listen, by name. One is enough to find the others."""
        self._open_driver().connections.add_addresses(addresses)

    def status(self) -> Status:
        return self._open_calls().status()

    async def keep_trying(self, task: str, duty: Callable[[], Awaitable[None]]) -> None:
        """Run a duty of the application's, again if it fails. `status` lists that as a problem."""
        await keep_trying(self._open_driver(), task, duty)

    def traffic(self) -> Traffic:
        return traffic_of(self._open_driver())

    def events(self) -> Events:
        self._open_driver()
        return self._event_source.listen()

    async def sync(self) -> None:
        """Catch up with the linked peers, and wait until this node's own changes are sealed."""
        driver = self._open_driver()
        await catch_up(driver)
        await driver.until(lambda: not driver.peer.unsealed_count)
        await driver.next_turn()
        await self._scorer.until_level()

    def objects(self) -> list[str]:
        """Those that are not retired, oldest first."""
        return list(self._open_driver().peer.charter.objects)

    def details(self, name: str) -> Details:
        """An object's title, link and other fields. A stranger may have written them."""
        return self._open_driver().peer.charter.objects.details(name)

    async def add_objects(
        self, names: Iterable[str] | Mapping[str, Mapping[str, str]], *, again: bool = False
    ) -> None:
        """A mapping gives each its details. What the group has is left alone, unless `again`."""
        given = names if isinstance(names, Mapping) else {}
        described = {
            name: checked_details(name, given.get(name))
            for name in await self._changeable_objects(names)
        }
        self._driver.peer.charter.objects.check_room_for(described)
        await self._driver.act_and_wait(additions_of(described, again=again))
        await self._scorer.until_level()

    async def retire_objects(self, names: Iterable[str]) -> None:
        """Nobody probes them from now on, and they leave everyone's scores."""
        batches = batches_of(await self._changeable_objects(names))
        await self._driver.act_and_wait([Retire(batch) for batch in batches])
        await self._scorer.until_level()

    async def wait_for_objects(self) -> None:
        """Until a call of `score` would have something to do."""
        await self._open_calls().until_there_is_work()

    async def score(
        self,
        probe: ProbeFunction,
        budget: int,
        *,
        timeout: float | None = None,  # noqa: ASYNC109 - it returns predictions, not an error
        wait: bool = True,
        concurrency: int = 1,
        probe_timeout: float | None = None,
        repeat_interrupted: bool = False,
    ) -> Scores:
        """Score the objects that are new, with at most `budget` probes, and return all scores.

        After `timeout` seconds, it returns predictions from the board so far. With `wait=False` it
        does so once its own reports are sealed and only others' are lacking. Another call goes on
        from where this one stopped, as it does after an error, a cancellation or a restart.

        Probes under way go on after a time-out. One that a cancellation or crash cut short stays
        spent. It is made again only with `repeat_interrupted`.
        """
        calls = self._scoring_calls()
        check_count("the budget", budget, MAX_OBJECTS, least=0)
        check_seconds(timeout)
        probing = probing_of(probe, self.details, concurrency, probe_timeout, repeat_interrupted)
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        try:
            async with asyncio.timeout(timeout) as limit, self._scoring:
                try:
                    await calls.score(probing, int(budget), wait=wait)
                except BaseException:
                    if not limit.expired():
                        await self._scorer.prober.abandon()
                    raise
        except TimeoutError:
            if not limit.expired():
                raise
        deadline = max(deadline, time.monotonic() + _OVERTIME_S)
        return replace(await calls.scores(deadline), failures=dict(probing.failures))

    def follow(
        self,
        probe: ProbeFunction,
        share: float | None = None,
        *,
        per_hour: float | None = None,
        budget: int | None = None,
        advance: int = ADVANCE,
        concurrency: int = 1,
        probe_timeout: float | None = None,
        repeat_interrupted: bool = False,
    ) -> AsyncGenerator[tuple[str, Score]]:
        """Score objects as they arrive. Yields each verdict as it settles, and again if it changes.

        It makes `share` probes for each object, by default a quarter, or else so many `per_hour`.
        It may make the first `advance` before it has earned them, and never more than `budget` in
        all. What it has earned, spent and yielded carries over to later calls.
        """
        calls = self._scoring_calls()
        probing = probing_of(probe, self.details, concurrency, probe_timeout, repeat_interrupted)
        if self._driver.founding.paper:
            raise InputError("the paper's strategy scores one batch: use `score`")
        return calls.follow(probing, rate_of(share, per_hour, budget, advance))

    async def scores(self) -> Scores:
        """Predictions from what is on the board so far, with no probe and no wait for others."""
        return await self._open_calls().scores()

    async def consensus(self) -> Consensus:
        """What the group as a whole makes of each object, from the board alone."""
        return await self._open_calls().consensus()

    async def explain(self, name: str) -> Explanation:
        """Whose reports are behind an object's score, and at what weight."""
        return await self._open_calls().explain(name)

    async def reported(self, names: Iterable[str]) -> dict[str, Reported]:
        """For each object: how many others have reported on it, and what this peer has."""
        return await self._open_calls().reported(names)

    def revision(self) -> object:
        """A value that differs whenever the scores or the group's result may. It is cheap."""
        return self._open_calls().revision()

    async def set_opinions(self, opinions: Mapping[str, Answer]) -> list[str]:
        """Opinions that the user holds already, or has changed. They cost no probe.

        One is reported to the group only if that object is dealt to this peer. Returns the names
        that match no object. Their opinions are kept, in case such objects are added.
        """
        await self._open_calls().hold(self._grades_of(opinions))
        return [name for name in opinions if name not in self._driver.peer.charter.objects]

    async def publish(self, opinions: Mapping[str, Answer]) -> list[str]:
        """As `set_opinions`, and report them to the group at once. Returns when that is sealed."""
        grades = self._grades_of(opinions)
        await self._as_member()
        await self._calls.hold(grades)
        await self._driver.act_and_wait(publications_of(grades))
        return [name for name in opinions if name not in self._driver.peer.charter.objects]

    def reputation(self, graph: str | None = None, mechanism: str = "distrust") -> dict[str, float]:
        """This peer's view of each member: as a reporter, or in one of the application's graphs.

        `mechanism` is for the latter. It can still be asked once the node has closed.
        """
        peer = (self._driver if self._has_opened else self._open_driver()).peer
        session = self._scorer.last_session
        standing, leanings = (session.standing, session.leanings) if session else (None, {})
        if graph is None:
            return scoring_view(peer, standing, leanings)
        return application_view(peer, graph, mechanism_named(mechanism), leanings)

    async def trust(self, peer: str, amount: float = 1, *, graph: str = "trust") -> None:
        """Add to this peer's public edge to another: above 0 for a good deed, below for a bad.

        It counts here at once, and is on disk when this returns. Others see it once it is sealed.
        """
        check_names("graph", [graph], 1)
        if not (isinstance(amount, Real) and math.fabs(amount) <= MAX_TRUST_AMOUNT):
            raise InputError(
                f"an amount of trust is a number within ±{MAX_TRUST_AMOUNT:g}, not {amount!r}"
            )
        me = await self._as_member()
        graphs = self._driver.peer.charter.ratings.get(me.serial, {})
        if canonical(graph) not in graphs and len(graphs) >= MAX_GRAPHS_PER_MEMBER:
            raise InputError(f"a member has edges in at most {MAX_GRAPHS_PER_MEMBER} graphs")
        self._driver.act([AddTrust(graph, self.group.member(peer).serial, float(amount))])
        await self._driver.next_turn()

    async def pin(self, peer: str) -> None:
        """Believe a member's reports as much as anybody's, whatever they are. This is private."""
        await self._lean(peer, "pinned")

    async def mute(self, peer: str) -> None:
        """Ignore a member's reports and its trust in others. This is private."""
        await self._lean(peer, "muted")

    async def reset(self, peer: str) -> None:
        """Undo `pin` or `mute`."""
        await self._lean(peer, None)

    def leanings(self) -> dict[str, Leaning]:
        """The members that are pinned or muted."""
        leanings = self._scorer.session.leanings
        members = (*self.group.members(), *self.group.next_members())
        return {m.name: leanings[m.serial] for m in members if m.serial in leanings}

    async def post(self, topic: str, data: bytes) -> None:
        """Put the application's own bytes on the board. Returns once they are sealed."""
        check_names("topic", [topic], 1)
        if not isinstance(data, bytes) or len(data) > MAX_APP_POST_BYTES:
            raise InputError(f"a post is bytes, and at most {MAX_APP_POST_BYTES:,} of them")
        await self._as_member()
        await self._driver.act_and_wait([AppPost(topic, data)])

    async def posts(
        self, topic: str | None = None, *, after: int = 0, most: int = 1000
    ) -> list[Posted]:
        """The application's posts, in the order that they were sealed, from a number on."""
        check_count("most", most, 2**53)
        check_count("after", after, 2**53, least=0)
        if after < self._open_driver().extent.recent.app_posts:
            await self._archivist.until_whole()
        rows = await asyncio.to_thread(self._open_driver().store.app_posts, topic, after, most)
        return [Posted(*row) for row in rows]

    def _open_calls(self) -> Calls:
        self._open_driver()
        return self._calls

    def _scoring_calls(self) -> Calls:
        if not self._settings.may_score:
            raise InputError("this node was opened with scores=False")
        return self._open_calls()

    def _grades_of(self, opinions: Mapping[str, Answer]) -> dict[str, int]:
        objects = self._open_driver().peer.charter.objects
        check_names("object", list(opinions), MAX_OBJECTS)
        return {
            objects.spelling(name) or name: checked_grade(name, value, self._scale)
            for name, value in opinions.items()
        }

    def _open_driver(self) -> Driver:
        if not self._is_open:
            raise LightbinError("the node is not open: use it in a `with` or `async with` block")
        return self._driver

    def _keep_up(self, stack: AsyncExitStack, duty: Coroutine[Any, Any, None]) -> None:
        """Run a duty for as long as the node is open. If it fails, the node stops."""

        def stop_the_node(task: asyncio.Task[None]) -> None:
            if not task.cancelled():
                self._driver.stop(task.exception())

        task = asyncio.create_task(duty)
        task.add_done_callback(stop_the_node)
        stack.push_async_callback(asyncio.wait, [task])
        stack.callback(task.cancel)

    async def _as_member(self) -> Member:
        """A node that has only just opened may not yet know that it is one."""
        if not self._open_driver().peer.me:
            await catch_up(self._driver)
        return self.group.me()

    async def _lean(self, peer: str, leaning: Leaning | None) -> None:
        if (
            (me := self._open_driver().peer.me)
            and canonical(me.name) == canonical(peer)
            and leaning
        ):
            raise InputError("a peer cannot pin or mute itself")
        await self._calls.lean(peer, leaning)

    async def _changeable_objects(self, names: Iterable[str]) -> list[str]:
        given = names if isinstance(names, str) else list(dict.fromkeys(names))
        check_names("object", given, MAX_OBJECTS)
        if (await self._as_member()).role is Role.GUEST or self._driver.founding.paper:
            raise InputError("this peer may not change the group's objects")
        return list(map(str, given))

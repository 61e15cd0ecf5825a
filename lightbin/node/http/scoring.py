"""Operations on objects, opinions and scores."""

import asyncio
from collections.abc import Callable, Container
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from lightbin.errors import InputError
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.http import messages as m
from lightbin.node.http.endpoints import Service, endpoint, receipt_for
from lightbin.node.http.search import matching
from lightbin.protocol.names import canonical
from lightbin.values import Score, SharedVerdict

if TYPE_CHECKING:
    from lightbin.node.scoring.reports import Reported

_verdict_fields = attrgetter(*(field.name for field in fields(SharedVerdict)))
_SORT_KEYS: dict[m.Order, Callable[[Score], tuple[float, ...]]] = {
    "best": lambda score: (-(score.rating or 0), -score.probability),
    "worst": lambda score: (score.rating or 0, score.probability),
    "doubtful": lambda score: (abs(score.probability - 0.5),),
}


@endpoint("GET", "/scores")
async def scores(service: Service, query: m.ScoresQuery) -> m.ScorePage:
    """This peer's predictions, from the board so far."""
    current = await service.node.scores()

    def ranked() -> list[str]:
        names = matching(current, query.search, service.node.details)
        key = _SORT_KEYS.get(query.order)
        return sorted(names, key=lambda name: key(current[name])) if key else names

    names = await asyncio.to_thread(ranked)
    reported = await service.node.reported(_page_of(names, query))

    def page() -> m.ScorePage:
        unscored = set(current.unscored)
        return m.ScorePage(
            len(names),
            [_row(name, current[name], unscored, each) for name, each in reported.items()],
            len(unscored),
            current.expected_error,
            current.are_guesses,
            len(unscored.intersection(names)),
            _details(service, list(reported)),
        )

    return await asyncio.to_thread(page)


@endpoint("GET", "/consensus")
async def consensus(service: Service, query: m.ConsensusQuery) -> m.ConsensusPage:
    """What the group as a whole makes of each object, from the board alone."""
    current = await service.node.consensus()

    def page() -> m.ConsensusPage:
        if query.object and query.object not in current:
            raise InputError(f"the group has no object {query.object!r}")
        ranked = [query.object] if query.object else current.ranked(query.order)
        names = matching(ranked, query.search, service.node.details)
        shown = _page_of(names, query)
        rows = [m.ObjectVerdict(*_verdict_fields(current[name]), object=name) for name in shown]
        return m.ConsensusPage(len(names), rows, [*current.standpoints], _details(service, shown))

    return await asyncio.to_thread(page)


@endpoint("GET", "/explanation")
async def explain(service: Service, query: m.ObjectQuery) -> m.ExplanationReply:
    """Whose reports are behind an object's score, weightiest first."""
    found = await service.node.explain(query.object)
    unscored = (await service.node.scores()).unscored
    if not (reported := (await service.node.reported([found.object])).get(found.object)):
        raise InputError(f"{found.object!r} has just been retired")
    row = _row(found.object, found.score, unscored, reported)
    return m.ExplanationReply(
        row, [*found.reasons], found.baseline, _details(service, [found.object])
    )


@endpoint("GET", "/questions")
async def questions(service: Service, query: m.Paged) -> m.QuestionPage:
    """The probes that wait for an answer, oldest first."""
    names = list(service.questions)
    shown, how = _page_of(names, query), (service.scale_ends, service.is_asking)
    return m.QuestionPage(len(names), shown, *how, _details(service, shown))


@endpoint("POST", "/answers")
async def answer(service: Service, request: m.Answer) -> m.Reply:
    """Answer a waiting probe."""
    from lightbin.node.scoring.prober import checked_grade

    checked_grade(request.object, request.opinion, service.scale)
    service.questions.check_is_open(request.object)
    if request.undo_s:
        service.questions.answer_after(request.object, request.opinion, request.undo_s)
    else:
        await service.questions.answer({request.object: request.opinion})
    return m.Reply()


@endpoint("POST", "/answers/undo")
async def undo_answer(service: Service, request: m.ObjectQuery) -> m.Reply:
    """Take back an answer within its `undo_s`. Nobody learns of it, and it is asked again."""
    service.questions.undo(request.object)
    return m.Reply()


@endpoint("POST", "/opinions")
async def set_opinions(service: Service, request: m.OpinionsChange) -> m.Recorded:
    """Record opinions that the user holds already, or has changed. They cost no probe."""
    node = service.node
    with seal_timeout(request.wait_s) as limit:
        unmatched = await (node.publish if request.publish else node.set_opinions)(request.opinions)
    service.opinions_set += len(request.opinions)
    await service.questions.answer(request.opinions)
    return m.Recorded(unmatched, not limit.ran_out)


@endpoint("GET", "/objects")
async def objects(service: Service, query: m.Paged) -> m.ObjectPage:
    """The objects that are not retired, oldest first."""
    names = service.node.objects()
    shown = _page_of(names, query)
    return m.ObjectPage(len(names), shown, _details(service, shown))


@endpoint("POST", "/objects/add")
async def add_objects(service: Service, request: m.Addition) -> m.Receipt:
    """Add objects, for the group to score."""
    described = {name: dict[str, str]() for name in request.objects} | request.details
    had = set(map(canonical, service.node.objects()))
    receipt = await receipt_for(service.node.add_objects(described, again=request.again), request)
    return msgspec.structs.replace(receipt, known=len(had.intersection(map(canonical, described))))


@endpoint("POST", "/objects/retire")
async def retire_objects(service: Service, request: m.Retirement) -> m.Receipt:
    """Take objects out of everyone's probes and scores."""
    known = set(map(canonical, service.node.objects()))
    if request.objects and known.isdisjoint(map(canonical, request.objects)):
        raise InputError(f"the group has no object {request.objects[0]!r}")
    return await receipt_for(service.node.retire_objects(request.objects), request)


@endpoint("GET", "/posts")
async def posts(service: Service, query: m.PostsQuery) -> m.Posts:
    """Applications' own posts, in the order that they were sealed."""
    found = await service.node.posts(query.topic, after=query.after, most=query.limit)
    return m.Posts(msgspec.convert(found, list[m.PostRow], from_attributes=True))


@endpoint("POST", "/posts")
async def post(service: Service, request: m.NewPost) -> m.Receipt:
    """Put an application's own bytes on the board."""
    return await receipt_for(service.node.post(request.topic, request.data), request)


def _details(service: Service, names: list[str]) -> m.Described:
    return {name: details for name in names if (details := service.node.details(name))}


def _page_of(names: list[str], query: m.Paged) -> list[str]:
    return names[query.offset : query.offset + query.limit]


def _row(name: str, score: Score, unscored: Container[str], reported: Reported) -> m.ObjectScore:
    is_own = score.probed and score.probability in (0, 1)
    return m.ObjectScore(
        score.value,
        score.probability,
        score.probed,
        score.rating,
        object=name,
        own=is_own,
        scored=name not in unscored,
        passed=score.probed and not is_own,
        reported=reported.by_others,
        published=reported.own,
    )

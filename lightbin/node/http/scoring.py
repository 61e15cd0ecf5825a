"""Operations on objects, opinions and scores."""

import asyncio
from collections.abc import Callable, Container, Iterable
from dataclasses import fields
from operator import attrgetter

import msgspec

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.http import messages as m
from lightbin.node.http.endpoints import Service, endpoint, receipt_for
from lightbin.protocol.names import canonical
from lightbin.values import Score, SharedVerdict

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

    def page() -> m.ScorePage:
        unscored, names = set(current.unscored), _matching(service, current, query.search)
        if key := _SORT_KEYS.get(query.order):
            names.sort(key=lambda name: key(current[name]))
        shown = _page_of(names, query)
        rows = [_row(name, current[name], unscored) for name in shown]
        doubt = current.expected_error, current.are_guesses
        return m.ScorePage(len(names), rows, len(unscored), *doubt, _details(service, shown))

    return await asyncio.to_thread(page)


@endpoint("GET", "/consensus")
async def consensus(service: Service, query: m.ConsensusQuery) -> m.ConsensusPage:
    """What the group as a whole makes of each object, from the board alone."""
    current = await service.node.consensus()

    def page() -> m.ConsensusPage:
        names = _matching(service, current.ranked(query.order), query.search)
        shown = _page_of(names, query)
        rows = [m.ObjectVerdict(*_verdict_fields(current[name]), object=name) for name in shown]
        return m.ConsensusPage(len(names), rows, [*current.standpoints], _details(service, shown))

    return await asyncio.to_thread(page)


@endpoint("GET", "/explanation")
async def explain(service: Service, query: m.ObjectQuery) -> m.Explanation:
    """Whose reports are behind an object's score, weightiest first."""
    found = await service.node.explain(query.object)
    unscored = (await service.node.scores()).unscored
    row, details = _row(found.object, found.score, unscored), _details(service, [found.object])
    return m.Explanation(row, [*found.reasons], found.baseline, details)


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
    if request.object not in service.questions:
        raise LightbinError(f"no question about {request.object!r} is waiting")
    await service.questions.answer({request.object: request.opinion})
    return m.Reply()


@endpoint("POST", "/opinions")
async def set_opinions(service: Service, request: m.Opinions) -> m.Recorded:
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
    adding = service.node.add_objects(described, again=request.again)
    return await receipt_for(adding, request)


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
    return m.Posts(msgspec.convert(found, list[m.Post], from_attributes=True))


@endpoint("POST", "/posts")
async def post(service: Service, request: m.NewPost) -> m.Receipt:
    """Put an application's own bytes on the board."""
    return await receipt_for(service.node.post(request.topic, request.data), request)


def _matching(service: Service, names: Iterable[str], search: str) -> list[str]:
    if not (part := canonical(search).casefold()):
        return list(names)
    texts = ((name, (name, *service.node.details(name).values())) for name in names)
    return [name for name, own in texts if any(part in canonical(t).casefold() for t in own)]


def _details(service: Service, names: list[str]) -> m.Described:
    return {name: details for name in names if (details := service.node.details(name))}


def _page_of(names: list[str], query: m.Paged) -> list[str]:
    return names[query.offset : query.offset + query.limit]


def _row(name: str, score: Score, unscored: Container[str]) -> m.ObjectScore:
    is_own = score.probed and score.probability in (0, 1)
    return m.ObjectScore(
        score.value,
        score.probability,
        score.probed,
        score.rating,
        object=name,
        own=is_own,
        scored=name not in unscored,
    )

"""Operations on objects, opinions and scores."""

import asyncio
from collections.abc import Callable, Container

import msgspec

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.http import messages as m
from lightbin.node.http.endpoints import Service, endpoint, receipt_for
from lightbin.protocol.names import canonical
from lightbin.values import Score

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
        part, unscored = canonical(query.search).casefold(), set(current.unscored)
        names = [name for name in current if part in canonical(name).casefold()]
        if key := _SORT_KEYS.get(query.order):
            names.sort(key=lambda name: key(current[name]))
        rows = [_row(name, current[name], unscored) for name in _page_of(names, query)]
        error, are_guesses = current.expected_error, current.are_guesses
        return m.ScorePage(len(names), rows, len(unscored), error, are_guesses)

    return await asyncio.to_thread(page)


@endpoint("GET", "/explanation")
async def explain(service: Service, query: m.ObjectQuery) -> m.Explanation:
    """Whose reports are behind an object's score, weightiest first."""
    found = await service.node.explain(query.object)
    unscored = (await service.node.scores()).unscored
    return m.Explanation(
        _row(found.object, found.score, unscored), [*found.reasons], found.baseline
    )


@endpoint("GET", "/questions")
async def questions(service: Service, query: m.Paged) -> m.QuestionPage:
    """The probes that wait for an answer, oldest first."""
    names = list(service.questions)
    return m.QuestionPage(len(names), _page_of(names, query), service.scale_ends, service.is_asking)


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
    return m.ObjectPage(len(names), _page_of(names, query))


@endpoint("POST", "/objects/add")
async def add_objects(service: Service, request: m.Addition) -> m.Receipt:
    """Add objects, for the group to score."""
    adding = service.node.add_objects(request.objects, again=request.again)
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


def _page_of(names: list[str], query: m.Paged) -> list[str]:
    return names[query.offset : query.offset + query.limit]


def _row(name: str, score: Score, unscored: Container[str]) -> m.ObjectScore:
    fields = score.value, score.probability, score.probed, score.rating
    is_own = score.probed and score.probability in (0, 1)
    return m.ObjectScore(*fields, object=name, own=is_own, scored=name not in unscored)

"""`lightbin scores` and `explain`."""

import sys
from argparse import Namespace

from lightbin.cli.columns import ROWS_ON_A_TERMINAL, say_how_many_more
from lightbin.cli.peer.calling import call
from lightbin.cli.peer.telling import counted, tell_rows
from lightbin.cli.terminal import EXIT_OK, complain, say
from lightbin.node.http import scoring
from lightbin.node.http.messages import ObjectQuery, Score, ScoresQuery
from lightbin.protocol.limits import MAX_OBJECTS


def scores(options: Namespace) -> int:
    is_for_eyes = sys.stdout.isatty() and not options.json
    limit = min(options.top or (ROWS_ON_A_TERMINAL if is_for_eyes else MAX_OBJECTS), MAX_OBJECTS)
    query = ScoresQuery(limit=limit, order=options.order, search=options.search)
    page = call(options, scoring.scores, query)
    rating = ["rating"] if any(score.rating is not None for score in page.scores) else []
    fields = ("object", "value", "probability", *rating, "own", "scored")
    tell_rows(options, page, page.scores, *fields)
    if is_for_eyes and page.total > limit:
        say_how_many_more(page.total - limit)
    if page.unscored:
        complain(f"provisional: no finished run has scored {counted(page.unscored, 'object')}")
    elif page.are_guesses:
        complain(f"these are near guesses: about {page.expected_error:.0%} will be wrong")
    return EXIT_OK


def explain(options: Namespace) -> int:
    reply = call(options, scoring.explain, ObjectQuery(options.object))
    if sys.stdout.isatty() and not options.json:
        say(_in_words(reply.score))
        if not reply.reasons:
            say("No other member has reported on it.")
            return EXIT_OK
    rating = ["rating"] if reply.score.rating is not None else []
    return tell_rows(options, reply, reply.reasons, "peer", "value", *rating, "weight")


def _in_words(score: Score) -> str:
    verdict = "yes" if score.value else "no"
    if score.rating is not None:
        verdict = f"{score.rating:.3g}"
    basis = "your own opinion" if score.own else f"a {score.probability:.0%} chance of liking it"
    return f"{score.object}: {verdict} ({basis}{'' if score.scored else '; provisional'})"

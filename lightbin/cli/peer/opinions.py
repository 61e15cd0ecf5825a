"""`lightbin questions`, `answer` and `opinions`."""

import sys
from argparse import Namespace

from lightbin.cli.columns import show
from lightbin.cli.peer.answers import choices, opinion_in, opinions_in_table
from lightbin.cli.peer.calling import call
from lightbin.cli.peer.telling import counted, tell_json
from lightbin.cli.terminal import EXIT_OK, complain, say
from lightbin.errors import InputError, LightbinError
from lightbin.node.http import group, scoring
from lightbin.node.http.messages import Answer, Opinion, Opinions, Paged, QuestionPage, Request
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import listing


def questions(options: Namespace) -> int:
    page = _waiting(options)
    if options.json:
        tell_json(page)
    else:
        show(["object"], zip(page.objects))
    return EXIT_OK


def answer(options: Namespace) -> int:
    if options.object is None:
        return _interview(options)
    if options.opinion is None:
        raise InputError("give the opinion after the object")
    opinion = opinion_in(options.opinion, _waiting(options).scale)
    call(options, scoring.answer, Answer(options.object, opinion))
    return EXIT_OK


def set_one(options: Namespace) -> int:
    options.offline = True
    scale = call(options, group.status, Request()).scale
    return _record(options, {options.object: opinion_in(options.opinion, scale)})


def load(options: Namespace) -> int:
    options.offline = True
    health = call(options, group.status, Request())
    return _record(options, opinions_in_table(options, health.name, health.scale))


def _record(options: Namespace, opinions: dict[str, Opinion]) -> int:
    unmatched = call(options, scoring.set_opinions, Opinions(opinions)).unmatched
    say(f"recorded {counted(len(opinions), 'opinion')}")
    if unmatched:
        complain(
            f"{len(unmatched):,} of them matched no object of the group, and will count only if "
            f"one of that name is added: {listing(unmatched)}"
        )
    return EXIT_OK


def _interview(options: Namespace) -> int:
    skipped = set()
    while True:
        page = _waiting(options)
        if not (names := [name for name in page.objects if name not in skipped]):
            say("No more questions for now. A later round may bring some.")
            return EXIT_OK
        say(f"[{len(names):,} waiting] {names[0]}")
        say(f"  {choices(page.scale)}? An empty line leaves it for later.")
        if not (line := sys.stdin.readline()):
            return EXIT_OK
        if not line.strip():
            skipped.add(names[0])
            continue
        try:
            call(options, scoring.answer, Answer(names[0], opinion_in(line.strip(), page.scale)))
        except LightbinError as error:
            complain(str(error))


def _waiting(options: Namespace) -> QuestionPage:
    options.offline = True
    page = call(options, scoring.questions, Paged(limit=MAX_OBJECTS))
    if not page.asking:
        raise LightbinError("questions come only while `lightbin node run --ask` is running")
    return page

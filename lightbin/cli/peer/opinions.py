"""`lightbin questions`, `answer` and `opinions`."""

import sys
from pathlib import Path
from typing import Annotated

from lightbin.cli.layouts import TableLayout
from lightbin.cli.output import echo, warn
from lightbin.cli.parameters import Name, option
from lightbin.cli.peer.answers import choices, opinion_in, opinions_in_table
from lightbin.cli.peer.client import ChangeOptions, HomePath, ReadOptions, call, echo_receipt
from lightbin.cli.peer.scores import ObjectName
from lightbin.errors import InputError, LightbinError
from lightbin.node.http import group, scoring
from lightbin.node.http.messages import (
    Answer,
    Opinion,
    OpinionsChange,
    Paged,
    QuestionPage,
    Receipt,
    Request,
)
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted, listing

Player = Annotated[Name | None, option("the table's row (default: your name, or the only one)")]
_Publish = Annotated[bool, option("also report it to the group, which cannot be undone")]
_Word = Annotated[str, option("yes, no, pass or a rating")]


def questions(*, read: ReadOptions = ReadOptions()) -> None:
    page = _waiting(read.home)
    read.echo_objects(page, ["object"], zip(page.objects))


def answer(
    name: ObjectName | None = None, opinion: _Word | None = None, /, *, home: HomePath = None
) -> None:
    if name is None:
        _ask_each(home)
    elif opinion is None:
        raise InputError("give the opinion after the object")
    else:
        _answer(home, name, opinion_in(opinion, _waiting(home).scale))


def set_one(
    name: ObjectName,
    opinion: _Word,
    /,
    *,
    publish: _Publish = False,
    change: ChangeOptions = ChangeOptions(),
) -> None:
    scale = call(change.home, group.status, Request(), offline=True).scale
    _record(change, {name: opinion_in(opinion, scale)}, publish=publish)


def load(
    file: Path,
    /,
    *,
    publish: _Publish = False,
    change: ChangeOptions = ChangeOptions(),
    player: Player = None,
    layout: TableLayout = TableLayout(),
) -> None:
    health = call(change.home, group.status, Request(), offline=True)
    _record(
        change, opinions_in_table(file, layout, player, health.name, health.scale), publish=publish
    )


def _record(change: ChangeOptions, opinions: dict[str, Opinion], *, publish: bool) -> None:
    request = OpinionsChange(opinions, publish, wait_s=change.wait)
    reply = call(change.home, scoring.set_opinions, request, offline=not publish)
    done = f"{'published' if publish else 'recorded'} {counted(len(opinions), 'opinion')}"
    echo_receipt(Receipt(reply.sealed), done)
    if unmatched := reply.unmatched:
        warn(
            f"{len(unmatched):,} of them matched no object of the group, and will count only if "
            f"one of that name is added: {listing(unmatched)}"
        )


def _ask_each(home: Path | None) -> None:
    skipped = set()
    while True:
        page = _waiting(home)
        if not (names := [name for name in page.objects if name not in skipped]):
            echo("No more questions for now. A later round may bring some.")
            return
        echo(f"[{len(names):,} waiting] {names[0]}")
        for field, text in page.details.get(names[0], {}).items():
            echo(f"  {field}: {text}")
        echo(f"  {choices(page.scale)}? An empty line leaves it for later.")
        if not (line := sys.stdin.readline()):
            return
        if not line.strip():
            skipped.add(names[0])
            continue
        try:
            _answer(home, names[0], opinion_in(line.strip(), page.scale))
        except LightbinError as error:
            warn(str(error))


def _answer(home: Path | None, name: str, opinion: Opinion) -> None:
    call(home, scoring.answer, Answer(name, opinion), offline=True)


def _waiting(home: Path | None) -> QuestionPage:
    page = call(home, scoring.questions, Paged(limit=MAX_OBJECTS), offline=True)
    if not page.asking:
        raise LightbinError("questions come only while `lightbin node run --ask` is running")
    return page

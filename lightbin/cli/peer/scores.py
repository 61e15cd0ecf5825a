"""`lightbin scores` and `explain`, and the commands that change whom this peer believes."""

import sys
from operator import attrgetter
from pathlib import Path
from typing import Annotated

from lightbin.cli.output import ROWS_ON_A_TERMINAL, echo, echo_rows_left_out, warn
from lightbin.cli.parameters import Name, Top, option
from lightbin.cli.peer.client import ChangeOptions, HomePath, ReadOptions, call
from lightbin.node.http import group, scoring
from lightbin.node.http.messages import (
    ConsensusQuery,
    Lean,
    Leaning,
    ObjectQuery,
    ObjectScore,
    Order,
    ScoresQuery,
)
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.values import ConsensusOrder
from lightbin.wording import counted, listing

ObjectName = Annotated[str, option("its name", name="OBJECT")]
_Search = Annotated[str, option("only objects whose name or details hold it", "TEXT")]


def scores(
    *,
    order: Order = "best",
    search: _Search = "",
    top: Top = None,
    read: ReadOptions = ReadOptions(),
) -> None:
    query = ScoresQuery(limit=_rows_wanted(top, read), order=order, search=search)
    page = read.fetch(scoring.scores, query)
    rating = ["rating"] if any(score.rating is not None for score in page.scores) else []
    header = ["object", "value", "probability", *rating, "own", "scored"]
    read.echo_objects(page, header, map(attrgetter(*header), page.scores))
    if _is_for_people(read) and page.total > query.limit:
        echo_rows_left_out(page.total - query.limit)
    if page.unscored:
        warn(f"provisional: the group has yet to settle {counted(page.unscored, 'object')}")
    elif page.are_guesses:
        warn(f"these are near guesses: about {page.expected_error:.0%} will be wrong")


def consensus(
    *,
    order: ConsensusOrder = "best",
    search: _Search = "",
    top: Top = None,
    read: ReadOptions = ReadOptions(),
) -> None:
    query = ConsensusQuery(limit=_rows_wanted(top, read), order=order, search=search)
    page = read.fetch(scoring.consensus, query)
    count = len({each.group for each in page.standpoints})
    groups = range(count if count > 1 else 0)
    is_rated = any(verdict.rating is not None for verdict in page.verdicts)
    fields = ["object", *["rating", "rating_low", "rating_high"] * is_rated, "share", "low", "high"]
    fields += ["reported", "bridges", "divides"]
    rows = ([*attrgetter(*fields)(v), *v.by_group[: len(groups)]] for v in page.verdicts)
    if _is_for_people(read):
        rows = ([round(cell, 2) if type(cell) is float else cell for cell in row] for row in rows)
    read.echo_objects(page, [*fields, *(f"group_{index + 1}" for index in groups)], rows)
    if _is_for_people(read) and page.total > query.limit:
        echo_rows_left_out(page.total - query.limit)
    if not page.standpoints:
        warn("nobody has reported yet")
    elif _is_for_people(read) and groups:
        for index in groups:
            members = [each.member for each in page.standpoints if each.group == index]
            echo(f"Group {index + 1} is {listing(members)}.")


def explain(name: ObjectName, /, *, read: ReadOptions = ReadOptions()) -> None:
    reply = read.fetch(scoring.explain, ObjectQuery(name))
    if _is_for_people(read):
        echo(_in_words(reply.score))
        for field, text in reply.details.get(reply.score.object, {}).items():
            echo(f"  {field}: {text}")
        if not reply.reasons:
            echo("No other member has reported on it.")
            return
    rating = ["rating"] if reply.score.rating is not None else []
    read.echo_records(reply, reply.reasons, "peer", "value", *rating, "weight")


def trust(
    name: str,
    amount: Annotated[float, option("below 0 for something bad")] = 1,
    /,
    *,
    graph: Annotated[Name, option("the trust graph to add to")] = "trust",
    change: ChangeOptions = ChangeOptions(),
) -> None:
    done = f"added {amount:g} to your trust in {name}"
    change.submit(group.trust, name, amount, graph, done=done)


def pin(name: str, /, *, home: HomePath = None) -> None:
    _set_leaning(home, name, "pinned")


def mute(name: str, /, *, home: HomePath = None) -> None:
    _set_leaning(home, name, "muted")


def reset(name: str, /, *, home: HomePath = None) -> None:
    _set_leaning(home, name, None)


def _is_for_people(read: ReadOptions) -> bool:
    return sys.stdout.isatty() and not read.json


def _rows_wanted(top: int | None, read: ReadOptions) -> int:
    return min(top or (ROWS_ON_A_TERMINAL if _is_for_people(read) else MAX_OBJECTS), MAX_OBJECTS)


def _set_leaning(home: Path | None, name: str, leaning: Leaning | None) -> None:
    call(home, group.lean, Lean(name, leaning))
    echo(f"{name} is {leaning or 'neither pinned nor muted'}")


def _in_words(score: ObjectScore) -> str:
    verdict = "yes" if score.value else "no"
    if score.rating is not None:
        verdict = f"{score.rating:.3g}"
    basis = "your own opinion" if score.own else f"a {score.probability:.0%} chance of liking it"
    return f"{score.object}: {verdict} ({basis}{'' if score.scored else '; provisional'})"

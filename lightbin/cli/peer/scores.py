"""`lightbin scores` and `explain`, and the commands that change whom this peer believes."""

import sys
from pathlib import Path
from typing import Annotated

from lightbin.cli.output import ROWS_ON_A_TERMINAL, echo, echo_rows_left_out, warn
from lightbin.cli.parameters import Name, Top, option
from lightbin.cli.peer.client import ChangeOptions, HomePath, ReadOptions, call
from lightbin.node.http import group, scoring
from lightbin.node.http.messages import Lean, Leaning, ObjectQuery, ObjectScore, Order, ScoresQuery
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.wording import counted

ObjectName = Annotated[str, option("its name", name="OBJECT")]


def scores(
    *,
    order: Order = "best",
    search: Annotated[str, option("only names that hold it", "TEXT")] = "",
    top: Top = None,
    read: ReadOptions = ReadOptions(),
) -> None:
    is_for_people = sys.stdout.isatty() and not read.json
    limit = min(top or (ROWS_ON_A_TERMINAL if is_for_people else MAX_OBJECTS), MAX_OBJECTS)
    page = read.fetch(scoring.scores, ScoresQuery(limit=limit, order=order, search=search))
    rating = ["rating"] if any(score.rating is not None for score in page.scores) else []
    read.echo_records(page, page.scores, "object", "value", "probability", *rating, "own", "scored")
    if is_for_people and page.total > limit:
        echo_rows_left_out(page.total - limit)
    if page.unscored:
        warn(f"provisional: the group has yet to settle {counted(page.unscored, 'object')}")
    elif page.are_guesses:
        warn(f"these are near guesses: about {page.expected_error:.0%} will be wrong")


def explain(name: ObjectName, /, *, read: ReadOptions = ReadOptions()) -> None:
    reply = read.fetch(scoring.explain, ObjectQuery(name))
    if sys.stdout.isatty() and not read.json:
        echo(_in_words(reply.score))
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


def _set_leaning(home: Path | None, name: str, leaning: Leaning | None) -> None:
    call(home, group.lean, Lean(name, leaning))
    echo(f"{name} is {leaning or 'neither pinned nor muted'}")


def _in_words(score: ObjectScore) -> str:
    verdict = "yes" if score.value else "no"
    if score.rating is not None:
        verdict = f"{score.rating:.3g}"
    basis = "your own opinion" if score.own else f"a {score.probability:.0%} chance of liking it"
    return f"{score.object}: {verdict} ({basis}{'' if score.scored else '; provisional'})"

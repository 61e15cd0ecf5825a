"""Calling an operation: over HTTP if a daemon holds the home, or else on a node opened for it."""

import asyncio
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec

import lightbin
from lightbin.cli.output import Cell, echo, echo_table, warn
from lightbin.cli.parameters import Folder, Seconds, option, option_group
from lightbin.errors import HomeInUseError
from lightbin.node.home.files import home_path
from lightbin.node.http.client import Client, connect
from lightbin.node.http.endpoints import Endpoint, Service
from lightbin.node.http.messages import (
    DEFAULT_WAIT_S,
    Change,
    ConsensusPage,
    Described,
    ObjectPage,
    QuestionPage,
    Receipt,
    Request,
    ScorePage,
)
from lightbin.protocol.limits import MAX_DETAIL_FIELDS
from lightbin.wording import counted

_LONGEST_SILENCE_S = 3
_CATCH_UP_S = 3
_WAIT_FOR_HOME_S = 15
_RETRY_S = 0.1

ObjectsReply = ObjectPage | QuestionPage | ScorePage | ConsensusPage
HomePath = Annotated[Folder | None, option("default: $LIGHTBIN_HOME, or your folder for data")]
Json = Annotated[bool, option("print what the HTTP API would")]


@option_group
class ReadOptions:
    """Of a command that lists something."""

    home: HomePath = None
    json: Json = False
    offline: Annotated[bool, option("with no daemon, do not first catch up")] = False

    def fetch[Q: Request, R](self, endpoint: Endpoint[Q, R], request: Q) -> R:
        return call(self.home, endpoint, request, offline=self.offline)

    def echo_rows(
        self, reply: object, header: Sequence[str], rows: Iterable[Sequence[Cell]]
    ) -> None:
        if self.json:
            echo_json(reply)
        else:
            echo_table(header, rows)

    def echo_objects(
        self, page: ObjectsReply, header: Sequence[str], rows: Iterable[Sequence[Cell]]
    ) -> None:
        """Each row starts with an object, and gets its details at the end."""
        fields = [] if self.json else _fields_to_show(page.details)
        headings = [f"detail {field}" if field in header else field for field in fields]
        longer = ([*row, *map(page.details.get(str(row[0]), {}).get, fields)] for row in rows)
        self.echo_rows(page, [*header, *headings], longer if fields else rows)

    def echo_records(self, reply: object, records: Sequence[object], *fields: str) -> None:
        self.echo_rows(reply, fields, map(attrgetter(*fields), records))


@option_group
class ChangeOptions:
    """Of a command whose change the group must seal."""

    home: HomePath = None
    wait: Annotated[Seconds, option("for the change to be sealed")] = DEFAULT_WAIT_S

    def submit(self, endpoint: Endpoint[Any, Receipt], *fields: object, done: str = "") -> None:
        """`fields` are those of the endpoint's request."""
        echo_receipt(call(self.home, endpoint, endpoint.request(*fields, wait_s=self.wait)), done)


def call[Q: Request, R](
    home: Path | None, endpoint: Endpoint[Q, R], request: Q, *, offline: bool = False
) -> R:
    request = endpoint.checked(request)

    def attempt(daemon: Client | None) -> R:
        if daemon:
            return daemon.call(endpoint, request)
        return call_without_daemon(home, endpoint, request, offline=offline)

    with warn_if_slow("waiting for the group" if isinstance(request, Change) else "working"):
        return retry_while_in_use(home, attempt)


def retry_while_in_use[T](home: Path | None, attempt: Callable[[Client | None], T]) -> T:
    """Another command may hold the home for a moment, or a daemon that is not yet serving."""
    deadline, has_warned = time.monotonic() + _WAIT_FOR_HOME_S, False
    while True:
        try:
            with connect(home_path(home)) as daemon:
                return attempt(daemon)
        except HomeInUseError as error:
            if time.monotonic() > deadline:
                raise HomeInUseError(f"{error}, and it serves no API") from None
            if not has_warned:
                _try_to_warn(f"{error}; waiting for it...")
            has_warned = True
        time.sleep(_RETRY_S)


def call_without_daemon[Q: Request, R](
    home: Path | None, endpoint: Endpoint[Q, R], request: Q, *, offline: bool
) -> R:
    from lightbin.node.net.transports.offline import Offline

    async def operate() -> R:
        host = Offline() if offline else None
        async with lightbin.Node(home_path(home), stands_in=False, host=host) as node:
            if not offline:
                await _catch_up(node)
            return await endpoint.operation(Service(node), request)

    return asyncio.run(operate())


def has_daemon(home: Path | None) -> bool:
    with connect(home_path(home)) as daemon:
        return daemon is not None


@contextmanager
def warn_if_slow(doing: str) -> Iterator[None]:
    timer = threading.Timer(_LONGEST_SILENCE_S, _try_to_warn, [f"{doing}..."])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def echo_json(reply: object) -> None:
    # In ASCII, so that no name can steer a terminal.
    echo(json.dumps(msgspec.to_builtins(reply)))


def echo_receipt(receipt: Receipt, done: str = "") -> None:
    motion = receipt.motion
    if not receipt.sealed:
        warn(
            "queued, not sealed: no quorum of sealers has taken it yet. It is saved, and goes "
            "through once this node is online with them; there is no need to repeat it"
        )
    elif motion and motion.needed:
        warn(
            f"the motion to {motion.text} needs {counted(motion.needed, 'more sealer')} to run "
            f"`lightbin group approve {motion.id}`"
        )
    elif motion or done:
        echo(f"passed: {motion.text}" if motion else done)


def _fields_to_show(details: Described) -> list[str]:
    counts = Counter(field for each in details.values() for field in each)
    if sys.stdout.isatty():
        return ["title"] * ("title" in counts)
    if len(counts) > MAX_DETAIL_FIELDS:
        warn(f"these are the {MAX_DETAIL_FIELDS} commonest details; --json has all")
    return [field for field, _ in counts.most_common(MAX_DETAIL_FIELDS)]


async def _catch_up(node: lightbin.Node) -> None:
    sealers = [member.name for member in node.group.members() if member.role == "sealer"]
    status = node.status()
    # A sole sealer's board is the group's. Before it seals more, it makes sure of that by itself.
    if sealers != [node.name] or status.unsealed or status.lacks_its_vote:
        with suppress(TimeoutError):
            await asyncio.wait_for(node.sync(), _CATCH_UP_S)
    if refusal := node.status().refusal:
        _try_to_warn(f"another peer turned this one away: {refusal}")
    elif not node.traffic().bytes_received and sealers != [node.name]:
        _try_to_warn("no member answered, so this home may be behind its group")


def _try_to_warn(text: str) -> None:
    """The command goes on even if standard error is closed."""
    with suppress(OSError):
        warn(text)

"""`lightbin status` and `page`."""

from lightbin.cli.output import echo, echo_fields
from lightbin.cli.peer.client import (
    HomePath,
    Json,
    call_without_daemon,
    echo_json,
    retry_while_in_use,
    warn_if_slow,
)
from lightbin.errors import LightbinError
from lightbin.node.home.files import home_path
from lightbin.node.http import group
from lightbin.node.http.client import Client, connect
from lightbin.node.http.messages import Health, Request
from lightbin.wording import counted, listing


def status(*, home: HomePath = None, json: Json = False) -> None:
    def attempt(daemon: Client | None) -> tuple[Health, str | None]:
        if daemon:
            return daemon.call(group.status, Request()), daemon.url
        return call_without_daemon(home, group.status, Request(), offline=True), None

    with warn_if_slow("waiting for the node"):
        health, url = retry_while_in_use(home, attempt)
    if json:
        echo_json(health)
    else:
        echo_fields(*_fields(health, url))


def page(*, home: HomePath = None) -> None:
    with connect(home_path(home)) as daemon:
        if not daemon:
            raise LightbinError("no daemon is running: start one with `lightbin node run`")
        # A browser never sends the fragment.
        echo(f"{daemon.url}/#{daemon.token}")


def describe_sealers(count: int, tolerance: int) -> str:
    return f"{count:,}, of which {tolerance or 'none'} may be offline or dishonest"


def _fields(health: Health, url: str | None) -> list[tuple[str, str]]:
    run = "idle" if health.phase == "idle" else f"round {health.round} ({health.phase})"
    rows = [
        ("name", f"{health.name}, {health.role}"),
        ("daemon", f"running, with its API at {url}" if url else "not running"),
        ("group", health.group),
        ("members", f"{health.members:,}"),
        ("sealers", describe_sealers(health.sealers, health.tolerance)),
        ("objects", f"{health.objects:,}"),
        ("epoch", f"{health.epoch}, {run}"),
        ("queued", f"{counted(health.unsealed, 'change')} not yet sealed" * bool(health.unsealed)),
    ]
    online = [
        ("address", health.address or "none: this peer only dials out"),
        ("linked to", listing(health.linked)),
        ("waiting for", listing(health.waiting_for) * bool(health.waiting_for)),
        ("questions", f"{health.questions:,}: see `lightbin answer`" * bool(health.questions)),
        *(("problem", problem) for problem in health.problems),
    ]
    return rows + online if url else rows

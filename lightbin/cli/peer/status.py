"""`lightbin status` and `page`."""

from argparse import Namespace

from lightbin.cli.peer.calling import in_turn, saying_if_slow, visit
from lightbin.cli.peer.telling import counted, tell_json, tolerance_of
from lightbin.cli.terminal import EXIT_OK, say, say_rows
from lightbin.errors import LightbinError
from lightbin.node.home.files import home_path
from lightbin.node.http import group
from lightbin.node.http.client import Client, connect
from lightbin.node.http.messages import Health, Request
from lightbin.wording import listing


def status(options: Namespace) -> int:
    home = home_path(options.home)

    def attempt(daemon: Client | None) -> tuple[Health, str | None]:
        if daemon:
            return daemon.call(group.status, Request()), daemon.url
        return visit(home, group.status, Request(), offline=True), None

    with saying_if_slow("waiting for the node"):
        health, url = in_turn(home, attempt)
    if options.json:
        tell_json(health)
    else:
        say_rows([(label, text) for label, text in _rows(health, url) if text])
    return EXIT_OK


def page(options: Namespace) -> int:
    with connect(home_path(options.home)) as daemon:
        if not daemon:
            raise LightbinError("no daemon is running: start one with `lightbin node run`")
        # A browser never sends the fragment.
        say(f"{daemon.url}/#{daemon.token}")
    return EXIT_OK


def _rows(health: Health, url: str | None) -> list[tuple[str, str]]:
    run = "idle" if health.phase == "idle" else f"round {health.round} ({health.phase})"
    rows = [
        ("name", f"{health.name}, {health.role}"),
        ("daemon", f"running, with its API at {url}" if url else "not running"),
        ("group", health.group),
        ("members", f"{health.members:,}"),
        ("sealers", tolerance_of(health.sealers, health.tolerance)),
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

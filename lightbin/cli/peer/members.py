"""Commands that change who is in the group, or what this peer makes of them."""

import sys
from argparse import Namespace
from getpass import getpass
from typing import Any

from lightbin.cli.columns import show
from lightbin.cli.peer.calling import call
from lightbin.cli.peer.telling import tell_json, tell_receipt, tell_rows
from lightbin.cli.terminal import EXIT_OK, complain, say
from lightbin.node.home.files import home_path
from lightbin.node.http import group
from lightbin.node.http import messages as m
from lightbin.node.http.client import connect
from lightbin.node.http.endpoints import Endpoint


def invite(options: Namespace) -> int:
    request = m.Invitation(options.role, options.uses, wait_s=options.wait)
    receipt = call(options, group.invite, request)
    say(receipt.invite or "")
    with connect(home_path(options.home)) as daemon:
        if not daemon:
            complain("a member must be online when the invite is used: see `lightbin node run`")
    return tell_receipt(receipt)


def card(options: Namespace) -> int:
    say(call(options, group.card, m.Request()).card)
    return EXIT_OK


def members(options: Namespace) -> int:
    reply = call(options, group.peers, m.PeersQuery(options.graph))
    return tell_rows(options, reply, reply.peers, *m.Peer.__struct_fields__)


def motions(options: Namespace) -> int:
    reply = call(options, group.motions, m.Request())
    if options.json:
        tell_json(reply)
    else:
        rows = [
            (each.id, each.needed, ", ".join(each.backers), each.text) for each in reply.motions
        ]
        show(("id", "needed", "backers", "motion"), rows)
    return EXIT_OK


def invites(options: Namespace) -> int:
    reply = call(options, group.motions, m.Request())
    return tell_rows(options, reply, reply.invites, *m.OpenInvite.__struct_fields__)


def approve(options: Namespace) -> int:
    return _change(options, group.approve, options.motion, not options.withdraw)


def admit(options: Namespace) -> int:
    return _change(options, group.admit, options.name, options.key, options.role)


def remove(options: Namespace) -> int:
    return _change(options, group.remove, options.name)


def appoint(options: Namespace) -> int:
    return _change(options, group.appoint, options.name, options.role)


def revoke(options: Namespace) -> int:
    return _change(options, group.revoke, invite_given(options))


def replace_key(options: Namespace) -> int:
    return _change(options, group.replace_key, options.name, options.key)


def change_key(options: Namespace) -> int:
    done = "the new key holds from the next epoch; make a new backup"
    return _change(options, group.change_key, done=done)


def mend(options: Namespace) -> int:
    done = "mended: the group goes on from the other branch, with this one's changes"
    return _change(options, group.mend, done=done)


def leave(options: Namespace) -> int:
    return _change(options, group.leave, done="this peer leaves as the epoch ends")


def trust(options: Namespace) -> int:
    done = f"added {options.amount:g} to your trust in {options.name}"
    return _change(options, group.trust, options.name, options.amount, options.graph, done=done)


def lean(options: Namespace) -> int:
    call(options, group.lean, m.Lean(options.name, options.leaning))
    say(f"{options.name} is {options.leaning or 'neither pinned nor muted'}")
    return EXIT_OK


def invite_given(options: Namespace) -> str:
    """Standard input keeps it out of the shell's history and the list of processes."""
    if options.invite not in (None, "-"):
        return str(options.invite)
    if sys.stdin.isatty():
        return getpass("Paste the invite (it will not show): ").strip()
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()


def _change(
    options: Namespace, endpoint: Endpoint[Any, m.Receipt], *fields: object, done: str = ""
) -> int:
    request = endpoint.request(*fields, wait_s=options.wait)
    return tell_receipt(call(options, endpoint, request), done)

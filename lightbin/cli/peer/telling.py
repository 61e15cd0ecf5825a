"""What several commands say alike."""

import json
from argparse import Namespace
from collections.abc import Sequence

import msgspec

from lightbin.cli.columns import show
from lightbin.cli.terminal import EXIT_OK, complain, say
from lightbin.node.http.messages import Receipt, Reply


def tell_json(reply: Reply) -> None:
    # In ASCII, so that no name can steer a terminal.
    say(json.dumps(msgspec.to_builtins(reply)))


def tell_rows(options: Namespace, reply: Reply, rows: Sequence[Reply], *fields: str) -> int:
    if options.json:
        tell_json(reply)
    else:
        show(fields, ([getattr(row, field) for field in fields] for row in rows))
    return EXIT_OK


def tell_receipt(receipt: Receipt, done: str = "") -> int:
    motion = receipt.motion
    if not receipt.sealed:
        complain(
            "queued, not sealed: no quorum of sealers has taken it yet. It is saved, and goes "
            "through once this node is online with them; there is no need to repeat it"
        )
    elif motion and motion.needed:
        complain(
            f"the motion to {motion.text} needs {counted(motion.needed, 'more sealer')} to run "
            f"`lightbin group approve {motion.id}`"
        )
    elif motion or done:
        say(f"passed: {motion.text}" if motion else done)
    return EXIT_OK


def tolerance_of(sealers: int, tolerance: int) -> str:
    return f"{sealers:,}, of which {tolerance or 'none'} may be offline or dishonest"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""`lightbin objects add`, `retire` and `list`."""

from argparse import Namespace

from lightbin.cli.columns import show
from lightbin.cli.options.tables import text_layout
from lightbin.cli.peer.calling import call
from lightbin.cli.peer.telling import counted, tell_json, tell_receipt
from lightbin.cli.terminal import EXIT_OK
from lightbin.errors import InputError
from lightbin.node.http import scoring
from lightbin.node.http.messages import Addition, Paged, Retirement
from lightbin.protocol.limits import MAX_OBJECTS


def add(options: Namespace) -> int:
    names = _named(options)
    request = Addition(names, options.again, wait_s=options.wait)
    done = f"{counted(len(names), 'object')} added, unless the group had them"
    return tell_receipt(call(options, scoring.add_objects, request), done)


def retire(options: Namespace) -> int:
    request = Retirement(_named(options), wait_s=options.wait)
    done = f"{counted(len(request.objects), 'object')} retired, if the group had them"
    return tell_receipt(call(options, scoring.retire_objects, request), done)


def list_objects(options: Namespace) -> int:
    page = call(options, scoring.objects, Paged(limit=MAX_OBJECTS))
    if options.json:
        tell_json(page)
    else:
        show(["object"], zip(page.objects))
    return EXIT_OK


def objects_in_file(options: Namespace) -> list[str]:
    if not options.file:
        return []
    from lightbin.cli.tables import read_objects

    return read_objects(options.file, options.object_column, text_layout(options))


def _named(options: Namespace) -> list[str]:
    if not (options.names or options.file):
        raise InputError("name some objects, or give --file")
    return list(dict.fromkeys([*options.names, *objects_in_file(options)]))

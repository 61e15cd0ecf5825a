"""From a command line to an exit status."""

import atexit
import gc
import os
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from cyclopts import CycloptsError, UnknownCommandError, UnknownOptionError, UnusedCliTokensError

from lightbin.cli.commands import build_app
from lightbin.cli.output import warn
from lightbin.errors import InputError, LightbinError
from lightbin.threads import use_one_thread
from lightbin.wording import suggestion

_OK, _FAILED, _BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 0, 1, 2, 130, 141
_LEAST_OPEN_FILES = 4096


def main(arguments: Sequence[str] | None = None) -> int:
    use_one_thread()
    _allow_enough_files()
    # Collecting every module at exit would take a tenth of a quick command's time.
    atexit.register(gc.freeze)
    # Python has no stream for one that was closed from the start, and `print` then takes stdout.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    status, message = _run(sys.argv[1:] if arguments is None else arguments)
    if message:
        with suppress(OSError):
            warn(message)
    for stream in (sys.stdout, sys.stderr):
        _flush_or_discard(stream)
    return status


def _run(arguments: Sequence[str]) -> tuple[int, str | None]:
    app = build_app()
    try:
        words, apps, rest = app.parse_commands(arguments)
        if not (rest or apps[-1].default_command):
            raise CycloptsError("a command is needed", command_chain=words)
        command, bound, _ = app.parse_args(arguments)
        command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        help_command = " ".join(["lightbin", *(error.command_chain or ()), "--help"])
        return _BAD_INPUT, f"{_describe(error)} (see `{help_command}`)"
    except InputError as error:
        return _BAD_INPUT, str(error)
    except LightbinError as error:
        return _FAILED, str(error)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return _PIPE_CLOSED, None
    except OSError as error:
        return _BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        return _INTERRUPTED, "interrupted"
    return _OK, None


def _describe(error: CycloptsError) -> str:
    match error:
        # Its own message would import every command.
        case UnknownCommandError(unused_tokens=[word, *_], app=app) if app:
            names = (name for name in app if not name.startswith("-"))
            return f"unrecognized command {word!r}; {suggestion(word, names)}"
        case UnknownOptionError():
            return str(error).replace("Unknown", "unrecognized", 1).removesuffix(".")
        case UnusedCliTokensError(unused_tokens=[*words]):
            return f"unrecognized arguments: {' '.join(words)}"
    message = str(error).removesuffix(".")
    return message[:1].lower() + message[1:]


def _flush_or_discard(stream: TextIO) -> None:
    """Python would try again as it exits, and put 120 in place of the status."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _allow_enough_files() -> None:
    """Observers and strangers can hold some 700 connections, and macOS starts with 256 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _LEAST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(_LEAST_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

"""Exit statuses. Commands are imported only when run, so that `--help` is instant."""

import argparse
import os
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn, TextIO

from lightbin.cli.options import daemon, experiments, groups, reputation, runs
from lightbin.cli.terminal import (
    EXIT_BAD_INPUT,
    EXIT_CHECK_FAILED,
    EXIT_INTERRUPTED,
    EXIT_PIPE_CLOSED,
    complain,
)
from lightbin.errors import InputError, LightbinError
from lightbin.testnet.workers import use_one_thread

_LEAST_OPEN_FILES = 4096


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("lightbin", import_module("importlib.metadata").version("lightbin"))
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    use_one_thread()
    _allow_enough_files()
    # Python has no stream for one that was closed from the start, and `print` then takes stdout.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    status, complaint = _run(arguments)
    if complaint:
        with suppress(OSError):
            complain(complaint)
    for stream in (sys.stdout, sys.stderr):
        _flush_or_discard(stream)
    return status


def _run(arguments: Sequence[str] | None) -> tuple[int, str | None]:
    try:
        options = _parser().parse_args(arguments)
        module, function = options.command
        status: int = getattr(import_module(f"{__package__}.{module}"), function)(options)
        sys.stdout.flush()
    except InputError as error:
        return EXIT_BAD_INPUT, str(error)
    except LightbinError as error:
        return EXIT_CHECK_FAILED, str(error)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return EXIT_PIPE_CLOSED, None
    except OSError as error:
        why = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return EXIT_BAD_INPUT, why
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED, "interrupted"
    return status, None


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


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lightbin", description="Collaborative scoring among peers who may lie.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    for part in (groups, daemon, runs, reputation, experiments):
        part.add_commands(commands)
    return parser

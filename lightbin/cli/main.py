"""Exit statuses. Commands are imported only when run, so that `--help` is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("lightbin", import_module("importlib.metadata").version("lightbin"))
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    use_one_thread()
    try:
        options = _parser().parse_args(arguments)
        module, function = options.command
        status: int = getattr(import_module(f"{__package__}.{module}"), function)(options)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    except LightbinError as error:
        complain(str(error))
        return EXIT_CHECK_FAILED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_PIPE_CLOSED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        complain("interrupted")
        return EXIT_INTERRUPTED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="lightbin", description="Collaborative scoring among peers who may lie.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    for part in (groups, daemon, runs, reputation, experiments):
        part.add_commands(commands)
    return parser

"""Plots need an extra. Without it, a command still writes its tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from lightbin.cli.output import warn
from lightbin.testnet.figures import NoMatplotlibError


@contextmanager
def plots_if_installed() -> Iterator[None]:
    try:
        yield
    except NoMatplotlibError as error:
        warn(str(error))

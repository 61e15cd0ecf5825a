"""Workers for peers, experiments and the fuzzer: local processes, or a Dask cluster's."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from multiprocessing.pool import Pool
from pathlib import Path
from typing import TYPE_CHECKING

import lightbin
from lightbin.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_FIRST_WORKER_S = 30


def worker_pool(jobs: int | None) -> Pool:
    """One a core by default. They ignore Ctrl-C, and end with their `with` block or parent."""
    return Pool(jobs, _begin_work)


@contextmanager
def dask_client(scheduler: str) -> Iterator[Client]:
    """Of a cluster that has a worker."""
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: add lightbin's dask extra")
    from distributed import Client

    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    except TypeError:
        raise InputError(f"{scheduler} needs a certificate in Dask's TLS settings") from None
    with client:
        try:
            client.wait_for_workers(1, _FIRST_WORKER_S)
        except TimeoutError:
            raise InputError(f"the cluster at {scheduler} has no workers") from None
        yield client


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_hash() -> str:
    """A version number says little of a checkout."""
    sources = sorted(Path(lightbin.__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(map(file_hash, sources)).encode()).hexdigest()


def _begin_work() -> None:
    def end_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()

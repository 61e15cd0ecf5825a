"""Where a sweep's runs take place. Results come back as they are ready."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from importlib.util import find_spec

from lightbin.errors import InputError, LightbinError
from lightbin.testnet.workers import worker_pool

_TIMEOUT_S = 30


def map_locally[T, R](
    perform: Callable[[T], R], jobs: Sequence[T], processes: int | None
) -> Generator[R]:
    with worker_pool(processes) as pool:
        yield from pool.imap_unordered(perform, jobs)


def map_on_cluster[T, R](
    perform: Callable[[T], R], jobs: Sequence[T], scheduler: str
) -> Generator[R]:
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask: add lightbin's dask extra")
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"the cluster at {scheduler} has no workers") from None
        try:
            for future in as_completed(client.map(perform, jobs, pure=False), loop=client.loop):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise LightbinError(f"the cluster lost a run; sweep again to resume: {error}") from None

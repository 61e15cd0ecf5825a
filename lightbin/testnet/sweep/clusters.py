"""Where a sweep's runs take place. Results come back as they are ready."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError

from lightbin.errors import LightbinError
from lightbin.testnet.workers import dask_client, worker_pool


def map_locally[T, R](
    perform: Callable[[T], R], jobs: Sequence[T], processes: int | None
) -> Generator[R]:
    with worker_pool(processes) as pool:
        yield from pool.imap_unordered(perform, jobs)


def map_on_cluster[T, R](
    perform: Callable[[T], R], jobs: Sequence[T], scheduler: str
) -> Generator[R]:
    with dask_client(scheduler) as client:
        from distributed import KilledWorker, as_completed

        try:
            for future in as_completed(client.map(perform, jobs, pure=False), loop=client.loop):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise LightbinError(f"the cluster lost a run; sweep again to resume: {error}") from None

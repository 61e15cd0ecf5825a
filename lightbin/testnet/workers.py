"""Worker processes for peers, experiments and the fuzzer."""

import os
import signal
from multiprocessing.pool import Pool

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1")


def use_one_thread() -> None:
    """Call it before importing numpy. More threads would only crowd the processes, and would round
    differently, so that `sim` and a testnet might choose different probes.
    """
    os.environ.update(ONE_THREAD)


def worker_pool(jobs: int | None) -> Pool:
    """One a core by default. They ignore Ctrl-C, and end when their `with` block does."""
    return Pool(jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN))

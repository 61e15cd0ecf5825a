"""Worker processes for peers, experiments and the fuzzer."""

import multiprocessing
import os
import signal
import threading
from multiprocessing.pool import Pool


def worker_pool(jobs: int | None) -> Pool:
    """One a core by default. They ignore Ctrl-C, and end with their `with` block or parent."""
    return Pool(jobs, _begin_work)


def _begin_work() -> None:
    def end_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()

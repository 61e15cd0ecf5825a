"""How many threads numpy's linear algebra may use."""

import os

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1")


def use_one_thread() -> None:
    """Call it before importing numpy. Several threads would round differently, so that `sim` and
    real peers might choose different probes, and would crowd a testnet's processes.
    """
    os.environ.update(ONE_THREAD)

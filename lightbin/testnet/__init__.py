"""Running many peers on known opinions, with liars among them, and checking what comes out.

A `scenario`, with its `adversaries`, is run by the `launcher` (a process for each peer) or by
`ideal` (one process, no network). Both give a `Run`, which `results` checks and `report` draws.
`sweep` and `experiments` make many runs. `netsim` tests the board alone, on virtual time.
"""

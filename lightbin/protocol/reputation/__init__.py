"""How far one peer should trust each other peer, given who says that they trust whom.

Start at `mechanism.py`, the interface, and `mechanisms.py`, which names each one. Most are in
`walk_mechanisms.py`. They rest on `visits.py` and `elimination.py` (exact walks), `walks.py`
(sampled ones), `flow.py` and `distrust.py`. `poll.py` and `recommendation.py` advise on objects.
"""

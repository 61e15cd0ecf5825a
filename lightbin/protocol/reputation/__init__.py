"""How far one peer should trust each other peer, given who says that they trust whom.

Start at `mechanism.py`, the interface, and `mechanisms.py`, which defines and names each one. They
rest on `visits.py` and `elimination.py` (exact walks), `walks.py` (sampled ones), `flow.py` and
`distrust.py`. `poll.py` and `recommendation.py` turn trust and votes into advice on objects.
"""

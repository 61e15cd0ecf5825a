"""How far one peer should trust each other peer, given who says that they trust whom.

Start at `family.py`, which defines each mechanism, and `mechanisms.py`, which names them. They rest
on `elimination.py` and `visits.py` (exact walks), `walks.py` (sampled ones), `flow.py` and
`verdicts.py`.
"""

"""Knowing which sealers are there, although an idle group makes no blocks.

A peer in doubt calls the roll, and the sealers answer with signed `heartbeats`. The `monitor` says
when to call, and whether a change could be sealed. A `handover` waits for the new sealers' answers.
"""

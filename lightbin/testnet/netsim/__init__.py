"""The network simulator: real replicas, in virtual time, under faults that one seed determines.

A `plan` says what goes wrong. The `world` runs `host`s over a `network`, some of them `byzantine`,
and tells `promises` what they did. `losses` puts stores back in time, and `health` ends the run
with an outage.
"""

"""The network simulator: real replicas, in virtual time, under faults that one seed determines.

A `plan` says what goes wrong. The `world` runs `host`s over a `network`, some of them `byzantine`,
and tells `promises` what they did.
"""

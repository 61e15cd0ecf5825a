"""Every rule of lightbin. Nothing here uses a socket, clock, disk, thread or unseeded randomness.

`board` agrees on a log of rounds. `epoch` is what peers do with those rounds: `election`, then
`scoring`, which draws on `reputation`.
"""

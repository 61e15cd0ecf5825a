"""Surviving a store that has gone back in time: a snapshot, a copy, or a restored backup.

The `guard` lets a sealer sign nothing until `startup` has asked the others how far the board goes.
An `incarnation` claims a key for one home, and stops all others. If the log splits all the same,
`forks` finds it, and `orphans` saves the changes of the branch that is given up.
"""

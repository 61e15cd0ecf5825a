"""Starting from a recent state of the group, in place of folding its whole log.

A checkpoint is the charter and scoring's public state as an epoch begins. Every peer makes it for
itself, and it is certified once more sealers have signed it than can be faulty.
"""

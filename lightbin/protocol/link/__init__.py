"""What passes on a link beside the messages of the current epoch.

`frames` lists it all, and the `router` hands each to its part. The `table` says who may read the
board, the `archive` answers those who are epochs behind, and the `directory` has the addresses.
"""

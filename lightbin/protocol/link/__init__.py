"""What passes on a link beside the messages of the current epoch.

`frames` lists it all. The `door` says who may read the board, the `archive` answers those who are
epochs behind, and the `directory` knows where members listen.
"""

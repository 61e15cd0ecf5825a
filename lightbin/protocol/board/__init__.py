"""The board: a log of signed posts, in rounds, that all honest peers agree on.

`replica` is the whole machine, for one epoch. It keeps gossiped `posts` and `notes` in a `pool`,
proposed `blocks` in a `tree`, and finalized ones in the `ledger`. `simplex` holds the safety rules,
`rounds` says when a round may close, and `sealer` acts on both.
`overlay`, `gossip`, `relay`, `repair` and `eclipse` move it all.
"""

"""What a group has settled: its members, its objects, and where each epoch ends.

Notes hold `acts`. The `charter` is their fold, and its `roster` is the part that needs a quorum.
"""

"""The default strategy: the paper's pipeline under a hard budget. Start at `player`.

What peers must agree on (`survey`, `clusters`, `weights`, `allowance`, `dealing`) is integer
arithmetic. Floating point is kept to what each peer decides for itself.
"""

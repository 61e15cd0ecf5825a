"""The paper's algorithm, figure by figure. It is the reference, and needs far more probes than the
default strategy. Start at `preferences`.
"""

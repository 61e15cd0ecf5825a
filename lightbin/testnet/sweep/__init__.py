"""A grid of runs: where they run, what is kept of each, and the tables and plots."""

"""Shared randomness without a trusted party: elect leaders, then hash what they reveal."""

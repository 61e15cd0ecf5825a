"""What a run leaves behind, and the checks on it."""

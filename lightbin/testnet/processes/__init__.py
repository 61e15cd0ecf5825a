"""Child processes that can neither stall a run nor outlive it."""

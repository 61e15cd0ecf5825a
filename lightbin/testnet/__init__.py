"""Running many peers on known opinions, with liars among them, and checking what comes out."""

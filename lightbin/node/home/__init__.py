"""A peer's folder: its files and settings, backups of it, and moving it to a successor."""

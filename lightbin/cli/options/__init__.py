"""What each command takes. Nothing here imports the work that a command does."""

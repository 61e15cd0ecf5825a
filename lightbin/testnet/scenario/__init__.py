"""What a run is made from: opinions, roles, faults and settings."""

"""Collaborative scoring (Gilbert, Guerraoui, Malakouti Rad and Zadimoghaddam, 2010).

`public` is what every peer derives from the log, and `participant` is one peer's part in it. The
statistics are in `adaptive`. `paper` is the algorithm as published, for reference.
"""

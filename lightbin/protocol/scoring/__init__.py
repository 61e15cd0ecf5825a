"""Collaborative scoring (Gilbert, Guerraoui, Malakouti Rad and Zadimoghaddam, 2010).

`paper` is the algorithm as published, and `adaptive` is the default. `strategy` is what they share.
"""

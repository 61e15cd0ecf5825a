"""Collaborative scoring (Gilbert, Guerraoui, Malakouti Rad and Zadimoghaddam, 2010).

Start at `adaptive`. What peers must agree on (`survey`, `clusters`, `weights`, `dealing`) is
integer arithmetic. Floating point is kept to what each peer concludes for itself.
"""

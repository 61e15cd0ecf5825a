"""The two SQLite files of a home: the public board, and the private journal."""

"""Commands that act on a home: through its daemon if one runs, and otherwise directly."""

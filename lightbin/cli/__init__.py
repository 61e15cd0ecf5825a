"""The `lightbin` command."""

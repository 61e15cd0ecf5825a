"""Tables as people save them. What a file leaves in doubt is refused, with the option to say it."""

from lightbin.cli.tables.objects import read_objects
from lightbin.cli.tables.opinions import read_table

__all__ = ["read_objects", "read_table"]

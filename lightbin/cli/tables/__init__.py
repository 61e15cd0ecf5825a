"""Tables as people save them. What a file leaves in doubt is refused, with the option to say it."""

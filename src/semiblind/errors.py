"""The error that the command line shows without a traceback."""


class UserError(Exception):
    """Says what is wrong, where, and what would be right."""

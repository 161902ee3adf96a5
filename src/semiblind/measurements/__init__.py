"""Users' measurement tables, read and written."""

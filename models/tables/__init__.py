"""Reads a table as people really save it, reporting each guess and refusing what is ambiguous."""

"""The database, its migrations, and the files.

This imports nothing, so a training process can have `blobs` and `tables` without SQLAlchemy.
"""

"""Other servers' protocols. Each only translates to and from `respond` in `api/inference.py`."""

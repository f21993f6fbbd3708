"""Other servers' protocols. Each only translates to and from `infer` in `api/inference.py`."""

"""The child processes of the service."""

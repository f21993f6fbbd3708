"""Start-up, shutdown, logging and the pool of child processes."""

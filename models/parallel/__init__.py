"""Running work on several cores: in threads, and in child processes."""

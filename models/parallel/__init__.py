"""Running work on several cores: array work in threads, and Python-heavy work in processes."""

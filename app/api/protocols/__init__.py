"""Other servers' protocols. Each only translates to and from the one predict function."""

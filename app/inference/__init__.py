"""The models in memory, and the one predict function that every protocol calls."""

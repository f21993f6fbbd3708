"""Learning from use: the log of predictions, their outcomes, and what follows from both."""

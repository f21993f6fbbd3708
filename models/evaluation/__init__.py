"""How good a model is, what it relies on, and whether its input has changed."""

"""Softmax regression: the objective, a solver a file, and the fitted model."""

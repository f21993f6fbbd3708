"""Checking the rows of a request, and matching them to a model's features."""

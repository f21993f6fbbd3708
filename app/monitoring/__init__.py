"""Seeing the service run: Prometheus metrics, and drift from the training data."""

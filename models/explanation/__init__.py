"""Shapley values of a row's columns, against the typical row."""

from separatrix.models.explanation.explainer import Attribution, Explainer

__all__ = ["Attribution", "Explainer"]

"""The two algorithms behind one interface, and a classifier joined to its preprocessing."""

from .pipeline import PARAMS, Cutoff, Pipeline, Recipe

__all__ = ["PARAMS", "Cutoff", "Pipeline", "Recipe"]

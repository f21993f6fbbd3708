"""The search for a model: its algorithms, their bases and parameters, and their weights."""

"""From a table to a model that can be saved and served."""

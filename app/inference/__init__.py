"""The models in memory, the choice of version, and where their scoring runs."""

"""The two algorithms behind one interface, and a classifier joined to its preprocessing."""

"""The library: a table in, predictions out. It is imported as `separatrix.models`."""

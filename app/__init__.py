"""The service. It is imported as `separatrix.app`."""

"""HTTP: thin routes, their schemas, and the layer that every request passes through."""

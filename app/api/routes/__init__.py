"""The service's own routes, one file for each resource."""

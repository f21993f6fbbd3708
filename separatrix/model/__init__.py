"""`train`, `load` and `Model`: the library as it is used in a script or a notebook."""

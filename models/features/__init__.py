"""The feature types: how cells become the numbers that a classifier sees."""

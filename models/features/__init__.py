"""What each column is for, and how its cells become the numbers that a classifier sees."""

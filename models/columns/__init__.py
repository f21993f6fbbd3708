"""What each column of a training table is for."""

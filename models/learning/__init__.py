"""What a learning algorithm, its parameters and its fitted classifier must offer."""

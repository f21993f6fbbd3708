"""What a person reads of a model: a summary for a prompt or a notebook, and the whole document."""

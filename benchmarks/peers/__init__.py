"""The peer servers, each set up in an environment of its own."""
